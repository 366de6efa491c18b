"""Approval rules on a real host, from the command line."""

import json

import pytest
from msgspec.structs import replace

from moorage.ops.client import Approval, RefusedError, Status
from moorage.ops.scripted.steps import Shell
from tests.support.host import UNASKED
from tests.support.rules import allow, deny, write_rules
from tests.support.waits import until


def asks(command):
    return Shell(command, ask="it is needed")


def test_a_request_that_waited_out_a_kill_is_ruled_on_once_and_the_replay_names_the_rule(
    cold_host, script
):
    host, gate = write_rules(cold_host, allow("mktemp")).start(), script.gate()
    script.on("go", lambda _: gate.wait() and asks("mktemp made.XXX"), asks("mktemp made.XXX"))
    session = host.create()
    host.client.send(session, "go")
    until(lambda: script.requests)
    host.kill()
    gate.set()
    spools = [each for each in (host.data / "run").rglob("*") if each.is_file()]
    until(lambda: any(b"requestApproval" in each.read_bytes() for each in spools))
    host.start()

    assert host.settle(session).turn.outcome == "success"
    assert len(list(host.work.glob("made.*"))) == 2
    assert host.metric("rule_decisions_total", decision="allow") == 2
    for shown in (host.cli("replay", session), host.cli("show", session)):
        assert shown.stdout.count('by the rule command = "mktemp" (rules.toml:1)') == 2


def test_the_last_good_rules_hold_for_a_headless_run_and_it_says_so(cold_host, script):
    host = write_rules(cold_host, allow("touch"), deny("rm", reason="Keep it."))
    host.more_config = '[[rules]]\ncommand = "touch b"\ndecision = "ask"\n'
    host.start("")
    (host.data / "rules.toml").write_text('[[rules]]\ncommand = "rm"\ndecision = "yes"\n')
    script.on("go", asks("touch a"), asks("touch b"), asks("rm a"))

    said = host.cli("run", "go").stderr

    assert [each.name for each in host.work.glob("[ab]")] == ["a"]
    for words in ("line 3", "last good rules", "Denied: ", "(rules.toml:5): Keep it."):
        assert words in said
    assert "last good rules" in host.output
    tried = host.cli("rules", "test", "touch b", "--json")
    assert json.loads(tried.stdout)["rule"]["source"].startswith("config.toml:")
    assert "last good rules" in tried.stderr
    (note,) = host.bodies(host.create(UNASKED), Status)
    assert "hold nothing back" in note.text


def test_from_prompts_to_rules(host, script):
    commands = [*["ls -l"] * 3, "ls ..", "cat a", "curl https://example.test"]
    script.on("go", *map(asks, commands[:-1]), asks(f"true || {commands[-1]}"))
    session = host.create()
    host.client.send(session, "go")
    for option in ("accept", "accept", "accept", "accept", "decline"):
        host.client.respond(host.settle(session).waiting[0], option)
    (prompt,) = host.settle(session).waiting
    offer = host.client.offer_rules(prompt)
    with pytest.raises(RefusedError, match="not the rules that this approval offers"):
        host.client.add_rules(prompt, replace(offer, rules=(allow("sh"),)))

    said = host.cli("approve", prompt.id, "--project").stderr
    for words in (offer.toml, "outside the sandbox", "--allow-host example.test"):
        assert words in said
    host.client.add_rules(prompt, offer)
    assert (host.data / "rules.toml").read_text() == offer.toml
    host.settle(session)
    assert host.bodies(session, Approval)[-1].resolution.selected_option_id == "accept"
    host.client.fork(session)

    online = host.cli_json("rules", "suggest")
    host.stop()
    assert host.cli_json("rules", "suggest") == online
    assert online["promptsSaved"] == 4
    draft = host.root / "draft.toml"
    draft.write_text(online["toml"] + '[[rules]]\ncommand = "cat"\ndecision = "allow"\n')
    report = host.cli("rules", "backtest", draft).stdout
    assert "5 of the 6 that people answered" in report
    assert "these rules would allow:\n      1  cat a\n" in report
    assert host.cli_json("rules", "test", "true")["decision"] == "allow"
    elsewhere = host.cli_json("rules", "test", "true", "--cwd", host.home)
    assert (elsewhere["decision"], elsewhere["rule"]) == (None, None)
