"""Finding each agent's program, wherever the host was started."""

import shlex

import pytest

from moorage.ops.client import RefusedError
from moorage.ops.scripted.steps import Shell
from tests.support import agents
from tests.support.host import MOORAGE, UNSANDBOXED

INSTALLED_IN = {"claude": ".local/bin", "opencode": ".opencode/bin"}


@agents.only("claude", "opencode")
def test_with_a_bare_path_it_says_where_it_looked_and_then_finds_it_there(agent, cold_host):
    host, folder = cold_host, cold_host.home / INSTALLED_IN[agent]
    agents.set_up(host, agent, names_command=False)
    del host.env["PATH"], host.env["SHELL"]
    with pytest.raises(RefusedError, match=f"{agent} was not found.*Looked in: /.*{folder}"):
        host.start().create()

    folder.mkdir(parents=True)
    (folder / agent).symlink_to(agents.COMMANDS[agent][0])

    assert host.ask(host.create(), "hello").answer == "done: hello"


@agents.only("codex", "claude", "opencode")
def test_a_host_that_an_agent_started_runs_that_agent_as_if_from_outside(agent, cold_host, script):
    host = cold_host
    script.on("start", Shell(f"env > inside; {shlex.quote(MOORAGE)} restart"))
    alone = {
        "codex": ("exec", "--skip-git-repo-check", "-s", "danger-full-access", "start"),
        "claude": ("-p", "start", "--allowedTools", "Bash"),
        "opencode": ("run", "--title", "t", "start"),
    }
    agents.run_alone(host, *alone[agent])
    assert host.endpoint, script.requests[-1].tool_outputs

    session = host.create(UNSANDBOXED)

    assert host.ask(session, "hello").answer == "done: hello"
    inside = {line.partition("=")[0] for line in (host.work / "inside").read_text().splitlines()}
    markers = {name for name in inside - set(host.agent_env) if name.startswith(agent.upper())}
    assert markers
    assert markers & set(host.agent().environ()) == set()


@agents.only("claude", "opencode", "acp")
def test_doctor_tries_each_agent(agent, cold_host):
    checks = {each["subject"]: each for each in cold_host.cli_json("doctor")["checks"]}

    assert any(version in checks[agent]["detail"] for version in ("2.1.358", "1.19.5"))
    assert checks[f"{agent} sandbox"]["detail"].startswith(
        "its own" if agent == "claude" else "none"
    )
    absent = checks["opencode" if agent == "claude" else "claude"]
    assert (absent["optional"], "Looked in" in absent["detail"]) == (True, True)


def test_a_command_that_is_no_acp_agent_is_named(cold_host):
    cold_host.more_config = '[agents.quiet]\ncommand = ["true"]\n[agents.none]\n'
    cold_host.configure()
    said = cold_host.cli("doctor", code=1).stdout
    assert ("does not speak ACP 1" in said, "needs a `command`" in said) == (True, True)
    assert "exited with status 0" in cold_host.cli("run", "x", "--agent", "quiet", code=1).stderr
