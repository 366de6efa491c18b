"""Reading the exports of a login shell, however it behaves."""

import pytest

from moorage.actors.machine import launcher
from tests.support.waits import PATIENCE_S


@pytest.mark.parametrize(
    ("profile", "exported"),
    [
        ("echo noise; export A='x\ny'; sleep 2 &", "x\ny"),
        ("export A=x; exit 1", None),
        ("yes", None),
    ],
)
def test_a_noisy_or_failing_login_shell_is_survived(tmp_path, profile, exported):
    (tmp_path / ".profile").write_text(profile)
    assert launcher.read_login_shell({"HOME": str(tmp_path)}, PATIENCE_S).get("A") == exported


def test_a_login_shell_that_hangs_or_is_missing_is_survived(tmp_path):
    (tmp_path / ".profile").write_text("sleep 600")
    assert launcher.read_login_shell({"HOME": str(tmp_path)}, 0.1) == {}
    assert launcher.read_login_shell({"SHELL": "/no/such/shell"}, 0.1) == {}


def test_a_login_shell_that_was_slow_once_is_asked_again_and_then_no_more(tmp_path, monkeypatch):
    profile = "echo >> ~/asked; test -e ~/warm || sleep 600; export A=x"
    (tmp_path / ".profile").write_text(profile)
    own, agent = launcher.Launcher(dict, {"HOME": str(tmp_path)}), launcher.Agent("codex")
    monkeypatch.setattr(launcher, "SHELL_TIMEOUT_S", 0.1)
    assert "A" not in own.environment(agent, None)
    (tmp_path / "warm").touch()
    (tmp_path / "asked").write_text("")
    monkeypatch.setattr(launcher, "SHELL_TIMEOUT_S", PATIENCE_S)

    assert [own.environment(agent, None)["A"] for _ in range(3)] == ["x"] * 3
    assert (tmp_path / "asked").read_text() == "\n"


def test_a_login_shell_that_keeps_failing_is_not_asked_at_every_launch(tmp_path, monkeypatch):
    (tmp_path / ".profile").write_text("echo >> ~/asked; exit 1")
    monkeypatch.setattr(launcher, "SHELL_PAUSES_S", (0, 600))
    shell = launcher.LoginShell({"HOME": str(tmp_path)})

    assert [shell.exports() for _ in range(5)] == [{}] * 5
    assert (tmp_path / "asked").read_text() == "\n\n"
