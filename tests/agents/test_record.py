"""The journal and the count of tokens, against what happened on disk and at the model."""

import json
import re

import pytest

from moorage.actors.codecs import jsonrpc
from moorage.ops.client import Message, Question, SettingsPatch, Status, ToolCall
from moorage.ops.scripted import steps
from moorage.ops.scripted.steps import Call, Code, Say, Shell, Think, Write
from tests.support import agents
from tests.support.agents import only
from tests.support.host import CODEX, UNASKED, UNSANDBOXED
from tests.support.model import at_once
from tests.support.subagents import spawn
from tests.support.waits import until

OUTSIDE = "/usr/moorage-must-not-write-this"
NATIVE = ("codex", "claude", "opencode")


def commands(host, session):
    return [call for call in host.bodies(session, ToolCall) if call.category == "command"]


def warnings(host, session):
    return [each.text for each in host.bodies(session, Status) if each.tone == "warning"]


def trust_hooks(host):
    """As Codex does when its user has looked them over."""
    with jsonrpc.trial([CODEX, "app-server"], host.env) as call:
        call("initialize", {"clientInfo": {"name": "test", "version": "1"}})
        (hook,) = call("hooks/list", {"cwds": [str(host.work)]})["data"][0]["hooks"]
    with (host.codex_home / "config.toml").open("a") as file:
        file.write(f'hooks.state."{hook["key"]}".trusted_hash="{hook["currentHash"]}"\n')


def half_refused(agent, name):
    """Its first half runs. OpenCode has no sandbox to refuse the second, so that only looks so."""
    second = "sh -c 'echo Permission denied; exit 1'" if agent == "opencode" else f"touch {OUTSIDE}"
    return f"rm {name} && {second}"


@only(*NATIVE)
def test_a_mixed_script_is_in_the_journal_as_it_happened_with_all_its_tokens(
    any_host, agent, script
):
    host = any_host
    doomed = [f"doomed-{n}" for n in range(10)]
    for name in doomed:
        (host.work / name).touch()
    refused = [Shell(half_refused(agent, name)) for name in doomed]
    quick, slow = Shell("echo a > quick"), Shell("sleep 0.5; echo b > slow; exit 3")
    edit = Write(str(host.work / "edited"), "text\n")
    script.on("first", quick, *refused[:8], slow, edit, spawn(agent, "inner task"))
    script.on("inner task", Shell("echo c > inner"), refused[8])
    script.on("resumed", refused[9], Shell("echo d > resumed"))
    session = host.create(UNASKED)

    host.ask(session, "first")
    host.client.ensure(session)
    host.ask(session, "resumed")

    on_disk = {path.name: path.read_text() for path in host.work.iterdir() if path.is_file()}
    made = {"quick": "a\n", "slow": "b\n", "inner": "c\n", "resumed": "d\n", "edited": "text\n"}
    assert on_disk == made
    ran = commands(host, session)
    named = [re.search(r"(?:rm|>) ([\w-]+)", call.input["command"])[1] for call in ran]
    assert named == ["quick", *doomed[:8], "slow", "inner", *doomed[8:], "resumed"]
    for name, call in zip(named, ran, strict=True):
        assert call.state == ("failed" if name in (*doomed, "slow") else "completed"), name
        assert name not in doomed or re.search("Read-only|denied", call.output.head), name
    assert ran[9].exit_code == 3
    (written,) = (call for call in host.bodies(session, ToolCall) if call.category == "edit")
    assert (written.state, written.summary.paths) == ("completed", (str(host.work / "edited"),))
    total, served = host.client.usage(session).total, len(script.requests)
    assert (total.input_tokens, total.cached_input_tokens, total.output_tokens) == (
        served * steps.INPUT_TOKENS,
        served * steps.CACHED_TOKENS,
        served * steps.OUTPUT_TOKENS,
    )
    assert [each for each in warnings(host, session) if "To allow it: --writable" not in each] == []


@pytest.mark.parametrize("model", [None, "gpt-5.5"], ids=["in code mode", "called directly"])
def test_codex_shows_calls_that_it_refuses_itself_and_in_a_fork_too(host, script, model):
    session = host.create(UNASKED)
    if model:
        host.client.set_option(session, "model", model)
    host.ask(session, "hello")
    fork = host.client.fork(session).session_id
    script.on("go", Shell(f"touch {OUTSIDE}"), Shell("id", ask="out"), Write(OUTSIDE, "x"))

    host.ask(fork, "go")

    assert ("additional_tools" in json.dumps(script.requests[-1].body)) == (model is None)
    sandboxed, escalated, patch = host.bodies(fork, ToolCall)
    assert {sandboxed.state, escalated.state, patch.state} == {"failed"}
    assert "Read-only file system" in sandboxed.output.head
    assert (escalated.input["command"], patch.summary.paths) == ("id", (OUTSIDE,))


def test_codex_shows_commands_run_at_once_or_typed_into_a_shell(host, script):
    several = [f"touch made-{n} {OUTSIDE}" for n in range(4)]
    script.on("at once", at_once(*map(Shell, several)))
    script.on(
        "type",
        Code(
            "const {session_id} = await tools.exec_command({cmd: 'sh', tty: true, "
            "yield_time_ms: 250});"
            "await tools.write_stdin({session_id, chars: 'touch typed; exit\\n'});"
        ),
    )
    session = host.create(UNASKED)

    host.ask(session, "at once")
    # With a home in the temporary folder, Codex has no sandbox for a terminal.
    host.client.configure(session, SettingsPatch(sandbox=UNSANDBOXED.sandbox))
    host.ask(session, "type")

    until((host.work / "typed").exists)
    shown = [call.input["command"] for call in commands(host, session)]
    for command in (*several, "touch typed"):
        assert sum(command in each for each in shown) == 1, shown


def test_it_is_said_if_codex_runs_no_hooks(cold_host, script):
    with (cold_host.codex_home / "config.toml").open("a") as file:
        file.write("features.hooks=false\n")
    host = cold_host.start()
    script.on("go", Shell("true"), Shell("true"))
    session = host.create()
    host.ask(session, "go")
    (warning,) = warnings(host, session)
    assert "is missing from this journal" in warning


@only(*NATIVE)
def test_a_long_output_shows_both_its_ends_and_all_of_it_can_be_read(any_host, agent, script):
    host, lines = any_host, "".join(f"{n}\n" for n in range(1, 20_001))
    # OpenCode itself can miss what a command prints in its last instant.
    printing = ("seq 20000; seq 20000; echo passed", "seq 20000; echo FAILED", "seq 20000")
    script.on("go", *(Shell(f"{each}; sleep 0.5; exit {n % 2}") for n, each in enumerate(printing)))
    session = host.create(UNASKED)

    host.ask(session, "go")

    good, bad, plain = (
        each for each in host.client.items(session) if isinstance(each.body, ToolCall)
    )
    shown = host.cli("show", session).stdout
    assert re.search(r"(?s)\n  1\n  2\n.*bytes left out.*\n  20000\n  passed\n", shown)
    assert re.search(r"\n  20000\n  FAILED\n", shown)
    assert good.body.output.between == ""
    assert f"moorage output {session[:8]} {good.sequence}" in shown
    assert host.cli("output", session, good.sequence).stdout == f"{lines * 2}passed\n"
    assert host.cli("output", session, plain.sequence).stdout == lines
    if agent != "claude":  # which keeps only both ends of a failure
        assert host.client.output(session, bad.sequence).text == f"{lines}FAILED\n"
    fork = host.client.fork(session).session_id
    copy = next(each for each in host.client.items(fork) if isinstance(each.body, ToolCall))
    host.stop()
    assert host.cli("output", fork, copy.sequence).stdout == f"{lines * 2}passed\n"
    assert "is no tool call" in host.cli("output", session, 1, code=1).stderr


def test_codex_is_asked_to_sum_up_its_reasoning_unless_the_user_has_chosen(host, script):
    script.on("go", [Think("It is simple."), Say("Done.")])
    session = host.create()
    host.ask(session, "go")
    assert script.requests[-1].body["reasoning"]["summary"] == "auto"
    assert host.said(session, "reasoning") == ["It is simple."]

    with (host.codex_home / "config.toml").open("a") as file:
        file.write('model_reasoning_summary="none"\n')
    host.ask(host.create(), "go")
    assert "summary" not in script.requests[-1].body["reasoning"]


def test_a_question_that_codex_does_not_wait_for_can_be_answered_later(host, script):
    asked = [{"title": "Tabs or spaces?", "options": ["Tabs", "Spaces"]}, {"title": "Why?"}]
    script.on("go", Call("request_user_input_async", {"questions": asked}), Say("Meanwhile."))
    session = host.create()
    host.client.send(session, "go")
    assert host.cli("wait", session).stdout == "Meanwhile.\n"
    host.stop()
    host.start()

    first, second = host.cli_json("approvals")
    host.cli("answer", first["id"], "2")

    host.settle(session)
    assert script.requests[-1].user_texts[-1] == 'To your question "Tabs or spaces?": Spaces'
    assert [each.id for each in host.client.approvals()] == [second["id"]]
    host.ask(session, "never mind")
    states = [each.resolution.state for each in host.bodies(session, Question)]
    assert states == ["resolved", "cancelled"]
    assert not any("Tabs" in each.text for each in host.bodies(session, Message)[:2])


@only(*NATIVE)
def test_an_mcp_server_that_does_not_start_is_named_once(agent, cold_host):
    host = cold_host
    if agent == "codex":
        with (host.codex_home / "config.toml").open("a") as file:
            file.write('mcp_servers.broken.command="/no/such/program"\n')
    elif agent == "claude":
        servers = {"broken": {"command": "/no/such/program"}}
        (host.home / ".claude.json").write_text(json.dumps({"mcpServers": servers}))
    else:
        servers = {"broken": {"type": "local", "command": ["/no/such/program"]}}
        config = agents.opencode_config(host.model_url, mcp=servers)
        agents.set_up(host, agent, OPENCODE_CONFIG_CONTENT=config)
    session = host.start().create()

    host.ask(session, "one")
    host.ask(session, "two")

    (warning,) = warnings(host, session)
    assert warning.startswith("The MCP server broken did not start")


@only("codex", "claude")
def test_a_message_that_a_hook_blocks_fails_with_the_hooks_reason(agent, cold_host, script):
    host = cold_host
    command = "if grep -q forbidden; then echo no way >&2; exit 2; fi"
    hooks = {"hooks": {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": command}]}]}}
    if agent == "claude":
        (host.home / ".claude").mkdir()
        (host.home / ".claude/settings.json").write_text(json.dumps(hooks))
    else:
        (host.codex_home / "hooks.json").write_text(json.dumps(hooks))
        trust_hooks(host)
    host.start()

    failed = host.cli("run", "--agent", agent, "forbidden", code=1)

    assert "A hook blocked the message: no way" in failed.stderr
    assert script.requests == []
    (session,) = host.client.sessions()
    assert host.ask(session.session_id, "allowed").answer == "done: allowed"


@only("codex")
def test_a_message_that_codex_accepts_and_dies_without_saving_goes_again(agent, cold_host, script):
    host, reached = cold_host, cold_host.root / "reached"
    # Codex runs this hook after it has accepted a message, and before it saves it.
    command = f"if grep -q second && mkdir {reached}; then sleep 600; fi"
    hooks = {"hooks": {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": command}]}]}}
    (host.codex_home / "hooks.json").write_text(json.dumps(hooks))
    trust_hooks(host)
    session = host.start().create()
    host.ask(session, "first")
    assert host.client.send(session, "second").dispatch_state == "accepted"
    until(reached.exists, "the hook")

    host.agent().kill()

    until(lambda: script.asked("second"), "the message to go again")
    assert host.settle(session).answer == "done: second"
    assert [each.user_texts for each in script.requests] == [["first"], ["first", "second"]]
    assert host.said(session, "user") == ["first", "second"]
    assert [turn.outcome for turn in host.turns(session)] == ["success", "failure", "success"]
