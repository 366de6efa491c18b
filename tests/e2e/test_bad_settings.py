"""A `config.toml` that goes bad under a real host."""

import signal

import pytest

from moorage.ops.scripted.steps import HostTool, Shell
from tests.support.guardian import configure, guarded, mark, marks, reviews, sent
from tests.support.host import UNASKED
from tests.support.waits import until

KEY = "-".join(["not", "a", "real", "key"])


def spoil(host):
    with (host.data / "config.toml").open("a") as file:
        file.write("[guardian")


def settings_in_doctor(host, code):
    checks = host.cli_json("doctor", code=code)["checks"]
    return next(each["detail"] for each in checks if each["subject"] == "settings")


def test_the_last_good_settings_hold_and_the_log_and_doctor_say_so(cold_host, script):
    host = cold_host.start()
    top = 'instructions = "Be a heron."\ncommand_env = { BIRD = "egret", PATH = "/usr/bin:/bin" }'
    configure(host, f'{top}\n[defaults]\napprovals = "never"', policy="Spare the nests.")
    good = (host.data / "config.toml").read_text()
    until(lambda: (host.data / "config.last-good").read_text() == good)

    spoil(host)

    until(lambda: "last good settings hold" in host.output)
    script.on("name", Shell("echo $BIRD"))
    done = host.cli("run", "name")
    assert (done.stdout, "last good settings hold" in done.stderr) == ("done: name\n", True)
    last = script.requests[-1]
    assert ("Be a heron." in sent(last), "egret" in last.tool_outputs[0]) == (True, True)
    (ran,) = host.client.sessions()
    assert ran.settings.approval_policy == "never"

    script.on("finish…", HostTool("update_goal", {"status": "complete"}))
    pursuing = host.create(UNASKED)
    host.client.set_goal(pursuing, "finish", check='test "$BIRD" = egret', budget=5000)
    host.settle(pursuing)
    assert host.client.goal(pursuing).status == "complete"

    script.on("go", mark(host, "one"))
    host.ask(reviewed := guarded(host), "go")
    assert (reviews(host, reviewed)[0].status, marks(host)) == ("approved", ["one"])
    assert "Spare the nests." in sent(script.reviews[-1])
    assert "Spare the nests." in host.cli("guardian", "policy").stdout
    host.cli("nodes")

    assert "last good settings hold" in settings_in_doctor(host, 1)
    assert "Correct" in host.cli("restart", code=1).stderr
    (host.data / "config.toml").write_text(good)
    assert settings_in_doctor(host, 0) == str(host.data / "config.toml")
    assert [host.output.count(words) for words in ("settings hold", "is mended, and")] == [1, 1]


@pytest.mark.parametrize("has_copy", [True, False])
def test_with_the_host_down_stop_still_stops_the_agents(cold_host, script, has_copy):
    host = cold_host
    host.configure(agent=f'env = {{ SHOP_KEY = "{KEY}" }}')
    session = host.start().create()
    host.hold(script, session)
    host.signal(signal.SIGTERM)
    spoil(host)
    if not has_copy:
        (host.data / "config.last-good").unlink()
    assert "Correct" in host.cli("serve", code=1).stderr

    host.cli("stop")

    assert host.processes() == []
    assert "stops turn 1" in host.cli("replay", session).stdout
    files = (path for path in host.data.rglob("*") if path.is_file())
    assert [path.name for path in files if KEY.encode() in path.read_bytes()] == ["config.toml"]
