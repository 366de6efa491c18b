"""Following `config.toml` through the ways in which it gets saved, and spoilt."""

import time

import pytest

from moorage.ops import live_config
from moorage.ops.config import ConfigError
from moorage.ops.live_config import LiveConfig
from tests.support.waits import until

GOOD = 'port = 1\ninstructions = "Be a heron."\n'


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setattr(live_config, "SETTLE_S", 0)
    (tmp_path / "config.toml").write_text(GOOD)
    return tmp_path / "config.toml"


def follow(file, **options):
    return LiveConfig(file, file.with_name("copy"), **options)


def make_unreadable(file):
    file.unlink()
    file.mkdir()  # no mode keeps root out


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda file: file.write_text(f"{GOOD}[guardian"), "Correct"),
        (lambda file: file.write_text('port = "one"'), "`port`"),
        (lambda file: file.write_text(GOOD[:-5]), "Correct"),
        (lambda file: file.write_text(""), "is empty"),
        (lambda file: file.write_bytes(b"\xff"), "UTF-8"),
        (make_unreadable, "readable"),
    ],
)
def test_a_spoilt_file_changes_nothing_and_is_logged_once(file, caplog, spoil, said):
    live = follow(file)
    spoil(file)

    assert {live.current().instructions for _ in range(3)} == {"Be a heron."}

    assert said in live.trouble()
    assert caplog.messages == [live.trouble()]
    file.rmdir() if file.is_dir() else file.unlink()
    file.write_text('instructions = "Be an egret."')
    assert (live.current().instructions, live.trouble()) == ("Be an egret.", None)
    assert ["is mended, and" in each for each in caplog.messages] == [False, True]


def test_no_stage_of_a_save_is_taken_for_the_file(file, monkeypatch, caplog):
    live, new = follow(file), GOOD.replace("a heron", "an egret")
    stages = iter(["", new[:9], new[:20], new, new])
    monkeypatch.setattr(live_config.time, "sleep", lambda _: file.write_text(next(stages)))
    file.unlink()

    assert (live.current().instructions, caplog.messages) == ("Be an egret.", [])


def test_deleting_the_file_brings_back_the_defaults_and_leaves_no_copy(file):
    live = follow(file)
    live.trouble()
    assert file.with_name("copy").stat().st_mode & 0o777 == 0o600

    file.unlink()

    assert (live.trouble(), live.current().instructions) == (None, None)
    assert list(file.parent.iterdir()) == []


def test_the_copy_serves_only_a_start_that_asks_for_it(file):
    follow(file).trouble()
    file.write_text("[guardian")

    assert follow(file, or_copy=True).current().instructions == "Be a heron."
    with pytest.raises(ConfigError):
        follow(file)


def test_a_file_that_is_kept_elsewhere_is_not_copied(file):
    file.symlink_to(file.rename(file.with_name("vault")))

    assert follow(file).trouble() is None

    assert not file.with_name("copy").exists()


def test_a_file_is_read_only_when_it_looks_changed_or_at_the_regular_look(file, monkeypatch):
    until(lambda: time.time() - file.stat().st_ctime > live_config.FRESH_S)
    live, reads, read = follow(file), [], live_config.config.read
    live.trouble()
    monkeypatch.setattr(live_config.config, "read", lambda path: reads.append(path) or read(path))

    assert (live.current().instructions, reads) == ("Be a heron.", [])
    assert (live.trouble(), reads) == (None, [file])
    for bird in ("egret", "stork", "crane"):  # of one length, and as fast as they can be saved
        file.write_text(GOOD.replace("heron", bird))
        assert live.current().instructions == f"Be a {bird}."
