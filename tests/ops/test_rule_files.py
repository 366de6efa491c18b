"""Reading rules, following their file, and adding to it."""

import pytest

from moorage.ops import config, live_config, live_rules, rule_files
from moorage.ops.config import ConfigError
from moorage.ops.live_rules import LiveRules
from moorage.storage.folder import DataFolder
from tests.support.rules import allow

GOOD = '# mine\n[[rules]]\ncommand = "ls"\ndecision = "allow"\n'


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(live_config, "SETTLE_S", 0)
    return DataFolder(tmp_path)


@pytest.mark.parametrize(
    ("rule", "line", "words"),
    [
        ('command = "a"\ndecision = "permit"', 7, "choose from allow, ask, deny"),
        ('command = "a"\ndecison = "deny"', 7, "the nearest valid one is `decision`"),
        ('command = "a"', 5, "needs a `decision`"),
        ('decision = "deny"', 5, "exactly one of"),
        ('decision = "deny"\ncommand = "a"\npath = "b"', 8, "exactly one of"),
        ('decision = "deny"\ncommand = ["a"]', 7, "must be text"),
        ('decision = "deny"\ncommand = " "', 7, "must be one line"),
        ('decision = "deny"\ncommand = "git *"', 7, "takes no wildcard"),
        ('decision = "deny"\ncommand = "a && b"', 7, "one command"),
        ('decision = "deny"\ncommand = "a \'b"', 7, "one command"),
        ('decision = "deny"\nhost = "https://a.test/"', 7, "is not a host"),
        ('decision = "deny"\npath = "$HOME/a"', 7, "is a glob"),
        ('decision = "deny"\ntool = "mcp__a__b"', 7, "SERVER/TOOL"),
        ('decision = "deny"\ntool = "a"\nproject = "shop"', 8, "absolute path"),
        ('decision = "deny"\ntool = "a"\nsource = "b"', 8, "Unknown key"),
    ],
)
@pytest.mark.parametrize("parse", [live_rules.parse, config.parse])
def test_a_bad_rule_is_refused_with_its_line_and_an_example(folder, parse, rule, line, words):
    with pytest.raises(ConfigError) as refused:
        parse(folder.rules, f"{GOOD}[[rules]]\n{rule}\n{GOOD}".encode())
    for part in (f"line {line}: ", words, "looks like this:\n\n[[rules]]\n"):
        assert part in str(refused.value)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('\n[rules]\ncommand = "a"', "line 2: each rule must begin with"),
        ('\n[[rule]]\ncommand = "a"', "line 2: `rule` is not under"),
        ("[[rules]]\ncommand = ls", r"(?s)line 2.*looks like this"),
        ('rules = [\n{tool="a", decision="ask"},\n{tool="", decision="ask"},\n]', "line 3: `tool`"),
        (GOOD * (rule_files.MAX_RULES + 1), "at most 1,000 rules"),
        ("#" * 2**21, "larger than 1 MiB"),
    ],
    ids=range(6),
)
def test_a_bad_file_is_refused(folder, text, words):
    with pytest.raises(ConfigError, match=words):
        live_rules.parse(folder.rules, text.encode())


def test_the_last_good_rules_outlast_a_mistake_and_a_restart_but_not_an_empty_file(folder):
    folder.rules.write_text("[[rules]")
    with pytest.raises(ConfigError):
        LiveRules(folder)
    folder.rules.write_text(GOOD)
    assert LiveRules(folder).trouble() is None

    folder.rules.write_text("[[rules]")
    live = LiveRules(folder)
    assert live.current() == (allow("ls", source="rules.toml:2"),)
    assert "The last good rules hold" in live.trouble()
    with pytest.raises(ConfigError):
        live.add([allow("pwd")])

    folder.rules.write_text("")
    assert (live.current(), live.trouble()) == ((), None)


def test_a_rule_is_added_once_after_what_the_user_wrote_and_through_a_link(folder, tmp_path):
    own, written = (
        tmp_path / "dotfile",
        b"\xef\xbb\xbf" + GOOD.strip().replace("\n", "\r\n").encode(),
    )
    own.write_bytes(written)
    folder.rules.symlink_to(own)
    live = LiveRules(folder)
    for _ in range(2):
        live.add([allow("ls"), allow("""say 'é "b" \\'""")])

    assert [rule.command for rule in live.current()] == ["ls", """say 'é "b" \\'"""]
    assert own.read_bytes().startswith(written + b"\r\n\r\n[[rules]]\r\n")
