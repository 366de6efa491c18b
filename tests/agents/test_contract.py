"""One contract, on each real program. Each test covers a lot, since a start can take seconds."""

import base64
import json
import signal
import zlib

import pytest

from moorage.ops.client import (
    Approval,
    ImageBlock,
    Message,
    Question,
    RefusedError,
    Settings,
    Status,
    TextBlock,
    ToolCall,
)
from moorage.ops.scripted.steps import Refuse, Say, Shell, Think, Write, question
from tests.support.agents import ACP, NAMES, asking_session, only
from tests.support.host import is_running
from tests.support.waits import until

SECRET = "sk-0123456789abcdef"
OVER_ACP = ("acp", *ACP)

on_each = only(*NAMES, *ACP)


def times_seen(script, text):
    return sum(text in each for each in script.requests[-1].user_texts)


def picture():
    def chunk(kind, data):
        return len(data).to_bytes(4) + kind + data + zlib.crc32(kind + data).to_bytes(4)

    size = chunk(b"IHDR", (2).to_bytes(4) * 2 + bytes([8, 0, 0, 0, 0]))
    return (
        b"\x89PNG\r\n\x1a\n" + size + chunk(b"IDAT", zlib.compress(bytes(6))) + chunk(b"IEND", b"")
    )


@on_each
def test_a_turn_gives_the_same_journal_and_figures(any_host, agent, script):
    host = any_host
    work = [Think("First, look."), Say(["Let me ", "look."]), Shell("echo $SHOP_KEY; exit 3", "x")]
    script.on("go", work, Write(str(host.work / "new.txt"), "one\n"), Say(["It is ", "done."]))
    host.give_agents(SHOP_KEY=SECRET)
    session = asking_session(host, env=host.env)

    (command,) = host.ask(session, "go").waiting
    assert host.client.activity(session).state == "blocked"
    host.client.respond(command, "accept")
    (change,) = host.settle(session).waiting
    assert not (host.work / "new.txt").exists()
    host.client.respond(change, "accept")
    settled = host.settle(session)

    assert (settled.answer, (host.work / "new.txt").read_text()) == ("It is done.", "one\n")
    items = host.client.items(session)
    shown = [each for each in items if not getattr(each.body, "presentation", None)]
    assert [(type(each.body), getattr(each.body, "role", None)) for each in shown] == [
        *[(Message, "user"), (Status, None), (Message, "reasoning"), (Message, "assistant")],
        *[(ToolCall, None), (Approval, None)] * 2,
        (Message, "assistant"),
    ]
    assert {each.turn_id for each in shown} == {settled.turn.turn_id}
    assert settled.turn.user_item_id == shown[0].item_id
    (thought,) = host.said(session, "reasoning")
    assert thought.removeprefix("****\n") == "First, look."  # Gemini CLI adds an empty heading
    assert host.said(session)[0] == "Let me look."
    ran, wrote = host.bodies(session, ToolCall)
    assert (ran.name, ran.category) == ("shell", "command")
    # Gemini CLI keeps a command's exit code to itself.
    assert (ran.state, ran.exit_code) == (
        ("completed", None) if agent == "gemini" else ("failed", 3)
    )
    assert "[REDACTED]" in ran.output.head
    assert (wrote.name, wrote.tool_type, wrote.state) == ("apply_patch", "fileChange", "completed")
    assert wrote.summary.paths == (str(host.work / "new.txt"),)
    assert [each["diff"] for each in wrote.input["changes"]] == ["one\n"]
    assert [each.body.title for each in (command, change)] == [
        "Run a command?",
        "Apply file changes?",
    ]
    assert (command.body.tool_item_id, "exit 3" in command.body.detail) == (shown[4].item_id, True)
    assert shown[-1].item_id.startswith("host:" if agent in OVER_ACP else f"{agent}:")
    usage, requests = host.client.usage(session), 1 if agent == "acp" else 3
    assert (usage.total.input_tokens, usage.total.output_tokens) == (1000 * requests, 50 * requests)
    assert (usage.total.cached_input_tokens, settled.turn.usage) == (200 * requests, usage.total)
    assert usage.context.tokens_used == {"acp": 1000, "qwen": 1000, "gemini": 1040}.get(agent, 1050)
    assert usage.context.confidence == ("estimated" if agent == "opencode" else "reported")
    assert host.client.activity(session).state == "idle"
    assert len(script.requests) == 3
    assert SECRET not in host.cli("replay", session, "--frames", "--all").stdout


@on_each
def test_a_denial_holds_and_a_standing_approval_stays_in_its_session(any_host, agent, script):
    host, marks = any_host, any_host.work / "marks"
    for prompt in ("deny", "stop", "always", "again", "afresh"):
        script.on(prompt, Shell(f"echo ran >> {marks}", ask="to write"))
    session = asking_session(host)

    host.client.respond(host.ask(session, "deny").waiting[0], "decline", reason="not now")
    until(lambda: times_seen(script, "not now") == 1)
    host.settle(session)
    host.client.respond(host.ask(session, "stop").waiting[0], "cancel")
    assert host.settle(session).turn.outcome == "cancellation"
    assert not marks.exists()
    assert [each.state for each in host.bodies(session, ToolCall)] == ["failed", "failed"]

    host.client.respond(host.ask(session, "always").waiting[0], "acceptForSession")
    host.settle(session)
    assert host.ask(session, "again").answer == "done: again"
    assert marks.read_text() == "ran\n" * 2
    host.client.ensure(session)
    assert host.ask(session, "afresh").waiting
    assert [path for path in host.work.rglob("*") if path.is_file()] == [marks]


@on_each
def test_killing_the_host_loses_and_doubles_nothing(any_host, script):
    host, marks = any_host, any_host.work / "marks"
    script.on("ask", Shell(f"echo ran >> {marks}", ask="to write"))
    session = asking_session(host)
    process = host.agent()

    gate = host.hold(script, session)
    host.kill()
    gate.set()
    assert host.start().settle(session).answer == "first second"

    (prompt,) = host.ask(session, "ask").waiting
    host.kill()
    host.start().client.respond(prompt, "accept")
    host.kill()
    assert host.start().settle(session).answer == "done: ask"

    for _ in range(2):
        host.client.send(session, "only once", key="the same")
        host.kill()
        host.start()
    host.settle(session)

    assert host.said(session) == ["first second", "done: ask", "done: only once"]
    assert (
        script.requests[-1].user_texts == host.said(session, "user") == ["hold", "ask", "only once"]
    )
    assert (len(script.requests), marks.read_text()) == (4, "ran\n")
    assert (host.agent(), host.client.describe(session).fence) == (process, 1)
    host.cli("replay", session, "--verify", "--strict")


@on_each
def test_a_killed_agent_leaves_nothing_and_its_conversation_goes_on(any_host, script):
    host = any_host
    script.on("work", Shell("touch begun; setsid sleep 601 & sleep 602", "x", wait_ms=30_000))
    session = asking_session(host)
    host.ask(session, "remember the heron")
    host.client.respond(host.ask(session, "work").waiting[0], "accept")
    until(lambda: host.processes("sleep 601") and (host.work / "begun").exists())
    everything = host.processes()

    # Two of the programs are launchers, whose child would finish the turn as it is being ended.
    workers = [each for each in host.agent().children(True) if each.name() == "node"]
    for each in workers:
        each.suspend()
    for each in (host.agent(), *workers):
        each.kill()
    until(lambda: host.turns(session)[1].state != "running")

    assert [each for each in everything if is_running(each)] == []
    assert "signal 9" in host.turns(session)[1].error.message
    assert host.bodies(session, ToolCall)[0].state == "failed"
    script.on("work")
    assert host.ask(session, "and now?").answer == "done: and now?"
    assert [times_seen(script, each) for each in ("the heron", "work", "and now?")] == [1, 1, 1]
    host.stop()
    assert host.processes() == []


@on_each
def test_a_model_that_refuses_fails_the_turn_with_its_words(any_host, agent, script):
    host, session = any_host, any_host.create()
    # These two take many seconds to give up on a 429, and codex-acp says no more of a 401.
    for status in {"gemini": (401, 400), "qwen": (401, 400), "codex-acp": (400, 429)}.get(
        agent, (401, 429)
    ):
        script.on(f"say {status}", Refuse(status, f"scripted refusal {status}"))

        settled = host.ask(session, f"say {status}")

        assert (settled.turn.outcome, settled.answer) == ("failure", None)
        assert str(status) in settled.turn.error.message
    assert host.said(session) == []
    retried = [
        each for each in host.bodies(session, Status) if each.presentation == "provider-retry"
    ]
    assert bool(retried) == (agent in ("claude", "opencode"))
    assert host.ask(session, "better?").answer == "done: better?"
    assert len(host.turns(session)) == 3


@on_each
def test_input_during_a_turn_steers_or_waits_and_an_interrupt_loses_none(any_host, agent, script):
    host, session = any_host, asking_session(any_host)
    can_steer = host.client.describe(session).capabilities.steer
    assert can_steer == (agent not in OVER_ACP)

    script.on("ask", Shell("mkdir made", ask="to write"))
    (prompt,) = host.ask(session, "ask").waiting
    host.client.send(session, "steer one")
    host.client.send(session, "queued one", queue=True)
    host.client.respond(prompt, "accept")
    assert host.settle(session).answer == "done: queued one"
    assert [times_seen(script, each) for each in ("steer one", "queued one")] == [1, 1]
    turn_of = {
        i.body.text: i.turn_id for i in host.client.items(session) if type(i.body) is Message
    }
    assert turn_of["steer one"] == turn_of["ask" if can_steer else "queued one"]

    gate = host.hold(script, session)
    host.client.send(session, "steer two")
    gate.set()
    assert "steer two" in host.settle(session).answer

    host.hold(script, session, "hold again")
    host.client.send(session, "steer three")
    stopped = host.client.interrupt(session)
    host.settle(session)
    script.on("ask again", Shell("touch never", ask="to write"))
    assert host.ask(session, "ask again").waiting
    stopped_too = host.client.interrupt(session)
    until(lambda: host.turns(session)[-1].state != "running")
    script.on("last", Shell("touch at-last", ask="to write"))
    host.client.respond(host.ask(session, "last").waiting[0], "accept")

    assert host.settle(session).answer == "done: last"
    outcomes = {turn.turn_id: turn.outcome for turn in host.turns(session)}
    assert (outcomes[stopped], outcomes[stopped_too]) == ("cancellation", "cancellation")
    assert [times_seen(script, f"steer {each}") for each in ("one", "two", "three")] == [1, 1, 1]
    assert [path.name for path in host.work.iterdir() if path.is_file()] == ["at-last"]
    states = {each.dispatch_state for each in host.client.history(session).page.submissions}
    assert (states, host.client.describe(session).fence) == ({"accepted"}, 1)


@on_each
def test_an_interrupt_ends_the_running_command(any_host, script):
    host, session = any_host, asking_session(any_host)
    script.on("work", Shell("touch begun; sleep 603", "x", wait_ms=30_000))
    host.client.respond(host.ask(session, "work").waiting[0], "accept")
    until(lambda: host.processes("sleep 603"))

    host.client.interrupt(session)

    assert host.settle(session).turn.outcome == "cancellation"
    until(lambda: not host.processes("sleep 603"))
    assert host.bodies(session, ToolCall)[0].state == "failed"


@on_each
def test_options_context_and_images_outlast_a_resume_and_end_with_a_clear(any_host, agent, script):
    host = any_host
    instructions = None if agent in ("acp", "gemini", "qwen") else "Answer like a pirate."
    session = host.create(Settings(instructions=instructions, launch_context="The shop is red."))
    host.client.ensure(session)  # before anything is saved
    options = host.client.options(session)
    others = [each for each in options.models if each.id != options.current.model]
    has_efforts = agent not in ("gemini", "qwen")
    if agent != "qwen":  # which is given one model
        other = [each for each in others if each.efforts or not has_efforts][-1]
        host.client.set_option(session, "model", other.id)
    if has_efforts:
        host.client.set_option(session, "effort", "low")
    (host.work / "a.png").write_bytes(picture())
    (host.work / "a.txt").write_text("inlined")

    host.ask(session, [TextBlock("the heron"), ImageBlock(str(host.work / "a.png"))])
    assert base64.b64encode(picture()[:6]).decode() in json.dumps(script.requests[-1].body)
    host.client.ensure(session)
    assert "/compact @a.txt" in host.ask(session, "/compact @a.txt").answer

    asked = json.dumps(script.requests[-1].body)
    model = script.requests[-1].body.get("model") or script.requests[-1].headers[":path"]
    assert agent == "qwen" or other.id.rpartition("/")[2] in model
    assert ('effort": "low"' in asked, "inlined" in asked) == (has_efforts, agent == "claude-acp")
    assert [asked.count(each) for each in ("shop is red", "a pirate")] == [1, bool(instructions)]
    assert times_seen(script, "the heron") == 1
    if agent in ("claude", "opencode"):
        assert times_seen(script, "shop is red") == 0

    said, before = host.said(session), host.client.describe(session).provider_handle
    compacts = agent not in ("gemini", "qwen")
    assert host.client.describe(session).capabilities.compact == compacts
    if compacts:
        assert host.client.compact(session).state == "completed"
        assert host.client.usage(session).context is None
    assert agent == "codex" or host.said(session) == said
    assert host.client.clear(session).state == "completed"
    host.client.ensure(session)
    assert host.ask(session, "afresh").answer == "done: afresh"
    asked = json.dumps(script.requests[-1].body)
    assert ("the heron" in asked, asked.count("shop is red")) == (False, 1)
    assert host.client.describe(session).provider_handle != before
    resets = [each.context_reset for each in host.bodies(session, Status) if each.context_reset]
    assert [(each.kind, each.trigger) for each in resets] == [
        *[("compact", "manual")] * compacts,
        ("clear", "manual"),
    ]


@only("codex", "claude", "opencode", "qwen")
def test_questions_are_answered_one_by_one_across_a_restart(any_host, script):
    host, session = any_host, any_host.create()
    script.on("ask", question(("Tabs or spaces?", ["Tabs", "Spaces"]), ("Why?", ["A", "B"])))
    host.ask(session, "ask")
    first, second = host.client.approvals()

    host.client.respond(first, "Spaces")
    host.signal(signal.SIGTERM)
    host.start().client.respond(second, "out of habit")

    assert host.settle(session).answer == "done: ask"
    (told,) = script.requests[-1].tool_outputs
    assert ("Spaces" in told, "out of habit" in told) == (True, True)
    assert [each.question for each in host.bodies(session, Question)] == ["Tabs or spaces?", "Why?"]


@only("claude", "opencode", *OVER_ACP)
def test_what_an_agent_cannot_honour_is_refused_or_said(any_host, agent, script):
    host = any_host
    with pytest.raises(RefusedError, match="cannot honour the setting commandEnv"):
        host.create(Settings(command_env={}))
    script.on("go", Shell("touch ran"))

    done = host.cli("run", "go", "--agent", agent, "--approvals", "never")

    (session,) = host.client.sessions()
    assert (done.stdout, (host.work / "ran").exists()) == ("done: go\n", True)
    if agent == "claude":
        assert (session.settings.sandbox.mode, "sandbox" in done.stderr) == (
            "workspace-write",
            False,
        )
    else:
        assert session.settings.sandbox.mode == "danger-full-access"
        assert "has no sandbox here: its commands run unasked" in done.stderr
    sent = host.client.send(session.session_id, [ImageBlock("/dev/zero")])
    assert (sent.dispatch_state, "not a file" in sent.reason) == ("rejected", True)
