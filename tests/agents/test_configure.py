"""Changing a live session's settings, on each real program."""

import hashlib

import pytest

from moorage.ops.client import RefusedError, Sandbox, Settings, SettingsPatch, ToolCall
from moorage.ops.scripted.steps import HostTool, Say, Shell
from tests.support.agents import only
from tests.support.guardian import sent
from tests.support.host import PATH, UNASKED
from tests.support.waits import until

REVISION = Shell("echo at $AGENT_INSTRUCTIONS_REVISION")


def revision(text):
    return hashlib.sha256(text.encode()).hexdigest()


def last_output(host, session):
    return host.bodies(session, ToolCall)[-1].output.head


def refusal_of(call, *arguments):
    with pytest.raises(RefusedError) as refused:
        call(*arguments)
    return refused.value


@only("codex", "claude", "opencode")
def test_new_instructions_reach_the_model_once_and_the_goal_goes_on(cold_host, agent, script):
    host = cold_host.start("recovery_timeout_seconds = 40")
    session = host.create(Settings(approval_policy="never", instructions="Speak of otters."))
    gate = script.gate()

    def stalled():
        yield "first "
        gate.wait(160)

    done = HostTool("update_goal", {"status": "complete"})
    script.in_turns("the animals…", [Say(stalled())], [REVISION, done])
    host.client.set_goal(session, "Describe the animals")
    until(lambda: host.said(session) == ["first "])

    result = host.client.configure(session, SettingsPatch(instructions="Speak of herons."))
    assert (result.reloaded, result.settings.instructions) == (True, "Speak of herons.")
    assert host.settle(session).session.goal.status == "complete"
    assert [turn.outcome for turn in host.turns(session)] == ["cancellation", "success"]
    assert revision("Speak of herons.") in host.bodies(session, ToolCall)[0].output.head
    assert sent(script.requests[1]).count("Speak of herons.") == 1
    assert sum("the animals" in each for each in script.requests[1].user_texts) == 2
    assert host.client.describe(session).fence == (1 if agent == "codex" else 2)

    assert not host.client.configure(
        session, SettingsPatch(instructions="Speak of herons.")
    ).reloaded
    host.ask(session, "again")
    assert sent(script.requests[-1]).count("Speak of herons.") == 1
    assert host.output.count("reload_started") == 1
    if agent != "codex":
        refused = refusal_of(host.client.configure, session, SettingsPatch(command_env={}))
        assert "cannot honour" in str(refused)


def test_commands_get_the_sessions_environment_and_nothing_else(host, script):
    session = host.create(UNASKED, env=host.env | {"OF_THE_AGENT": "inherited"})
    script.on("look", Shell("echo $OF_THE_AGENT/$COLOUR/$AGENT_INSTRUCTIONS_REVISION"))
    host.ask(session, "look")
    assert last_output(host, session).strip() == "inherited//"

    host.client.configure(session, SettingsPatch(instructions="Be brief."))
    host.ask(session, "look")
    assert last_output(host, session).strip() == f"inherited//{revision('Be brief.')}"

    env = {"PATH": PATH, "HOME": str(host.home), "COLOUR": "vermilion"}
    assert host.client.configure(session, SettingsPatch(command_env=env)).reloaded
    host.ask(session, "look")
    assert last_output(host, session).strip() == f"/vermilion/{revision('Be brief.')}"
    host.client.ensure(session)
    host.ask(session, "look")
    assert last_output(host, session).strip() == f"/vermilion/{revision('Be brief.')}"
    assert sent(script.requests[-1]).count("Be brief.") == 1
    assert "vermilion" not in host.output


def test_the_hosts_own_settings_are_read_again_before_each_message(cold_host, script):
    def settings(word):
        env = f'PATH = "{PATH}", HOME = "{cold_host.home}", W = "{word}"'
        return f'instructions = "Say {word}."\ncommand_env = {{ {env} }}'

    host = cold_host.start(settings("alpha"))
    session = host.create(UNASKED)
    script.on("look", Shell("echo $W $AGENT_INSTRUCTIONS_REVISION"))
    for word in ("alpha", "beta"):
        host.configure(settings(word))
        host.ask(session, "look")
        assert last_output(host, session).split() == [word, revision(f"Say {word}.")]
        assert sent(script.requests[-1]).count(f"Say {word}.") == 1
    assert host.output.count("reload_started") == 1


def test_the_model_provider_changes_only_while_nothing_is_under_way(cold_host, script):
    other = f'name="Other"\nbase_url="{cold_host.model_url}/v1"\nhttp_headers={{via="other"}}\n'
    with (cold_host.codex_home / "config.toml").open("a") as file:
        file.write("".join(f"model_providers.other.{line}\n" for line in other.splitlines()))
    host, switch = cold_host.start(), SettingsPatch(model_provider="other")
    session = host.create()
    gate = host.hold(script, session)
    assert refusal_of(host.client.configure, session, switch).code.endswith("provider_switch_busy")
    gate.set()
    assert host.settle(session).answer == "first second"

    failed = refusal_of(host.client.configure, session, SettingsPatch(model_provider="nowhere"))
    assert failed.code == "assistant_agent_control_recovery_failed"
    assert host.client.describe(session).settings.model_provider is None
    host.ask(session, "still here")
    assert "via" not in script.requests[-1].headers

    assert host.client.configure(session, switch).reloaded
    for prompt in ("elsewhere", "and after a restart"):
        host.ask(session, prompt)
        assert script.requests[-1].headers["via"] == "other"
        assert script.requests[-1].user_texts[:2] == ["hold", "still here"]
        host.client.ensure(session)


def test_a_narrower_sandbox_holds_at_once(host, script):
    session = host.create(UNASKED)
    script.in_turns("write", [Shell("touch before")], [Shell("touch after")])
    host.ask(session, "write")
    host.client.configure(session, SettingsPatch(sandbox=Sandbox("read-only")))
    host.ask(session, "write")
    assert [(host.work / name).exists() for name in ("before", "after")] == [True, False]
