"""Turns, approvals and questions on the real Codex."""

import json
import sys

import pytest

from moorage.ops.client import (
    Approval,
    ImageBlock,
    Message,
    Question,
    RefusedError,
    Sandbox,
    Settings,
    Status,
    TextBlock,
    ToolCall,
)
from moorage.ops.scripted.steps import Call, Fail, Patch, Say, Shell, Think, question
from tests.support.guardian import tools_of
from tests.support.host import READ_ONLY, UNSANDBOXED, is_running
from tests.support.waits import until

PIXEL = (
    "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk"
    "+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


def test_an_answer_is_stored_as_it_streams_and_ends_as_the_turns_final(host, script):
    session = host.create()
    gate = host.hold(script, session)
    (running,) = host.turns(session)
    assert running.state == "running"
    assert host.client.describe(session).status.type == "active"

    gate.set()
    settled = host.settle(session)

    user, lifecycle, answer = host.client.items(session)
    thread = settled.session.provider_handle.thread_id
    assert (user.body.text, answer.body.text) == ("hold", "first second")
    assert answer.item_id == f"codex:{thread}:{running.turn_id}:1"
    turn = lifecycle.body.turn_lifecycle
    assert (turn.state, turn.outcome, turn.user_item_id) == ("completed", "success", user.item_id)
    assert turn.started_at == running.started_at <= turn.completed_at
    assert (settled.answer, settled.session.preview) == ("first second", "hold")
    (submission,) = host.client.history(session).page.submissions
    assert submission.provider_item_id == f"codex:{thread}:{running.turn_id}:0"


def test_reasoning_narration_and_tools_keep_their_order_and_stay_out_of_the_answer(host, script):
    script.on("go", [Think("hmm"), Say("Looking.", "commentary"), Shell("echo hi")], Say("Done."))
    session = host.create()

    assert host.ask(session, "go").answer == "Done."

    kinds = [getattr(item.body, "role", type(item.body)) for item in host.client.items(session)]
    assert kinds == ["user", Status, "reasoning", "assistant", ToolCall, "assistant"]
    (call,) = host.bodies(session, ToolCall)
    assert (call.name, call.category, call.state) == ("shell", "command", "completed")
    assert (call.output.head, call.exit_code, call.input["cwd"]) == ("hi\n", 0, str(host.work))


@pytest.mark.parametrize("option", ["accept", "decline"])
@pytest.mark.parametrize(
    ("step", "title"),
    [
        (Shell("echo made > made.txt", ask="needs to write"), "Run a command?"),
        (Patch("*** Add File: made.txt\n+made"), "Apply file changes?"),
    ],
    ids=["command", "patch"],
)
def test_an_action_touches_the_disk_only_if_it_is_allowed(host, script, step, title, option):
    script.on("go", step)
    session = host.create(READ_ONLY)

    asked = host.ask(session, "go")
    (prompt,) = asked.waiting
    call, approval = host.client.items(session)[-2:]
    assert (approval.body.title, approval.body.tool_item_id) == (title, call.item_id)
    assert "made.txt" in approval.body.detail
    assert asked.session.status.active_flags == ("waitingOnApproval",)
    assert not (host.work / "made.txt").exists()

    host.client.respond(prompt, option)

    assert host.settle(session).turn.state == "completed"
    made = [path.read_text() for path in host.work.iterdir() if path.name == "made.txt"]
    assert made == (["made\n"] if option == "accept" else [])
    assert host.bodies(session, ToolCall)[0].state == ("completed" if made else "failed")
    resolution = host.bodies(session, Approval)[0].resolution
    assert (resolution.selected_option_id, resolution.resolved_by) == (option, "tester")


def test_a_standing_approval_stays_in_its_session_and_off_the_disk(host, script):
    step = Shell("touch made.txt", ask="needs to write")
    script.on("go", step, step)
    first, second = host.create(READ_ONLY), host.create(READ_ONLY)

    host.client.respond(host.ask(first, "go").waiting[0], "acceptForSession")

    assert host.settle(first).turn.state == "completed"
    assert [call.state for call in host.bodies(first, ToolCall)] == ["completed", "completed"]
    assert host.ask(second, "go").waiting
    assert not list(host.codex_home.glob("rules/*"))


def test_denying_with_cancel_ends_the_turn(host, script):
    script.on("go", Shell("touch made.txt", ask="needs to write"))
    session = host.create(READ_ONLY)
    host.client.respond(host.ask(session, "go").waiting[0], "cancel")
    assert host.settle(session).turn.outcome == "cancellation"


def test_the_reason_for_a_denial_reaches_the_model_with_the_denial(host, script):
    script.on("go", Shell("touch made.txt", ask="needs to write"))
    session = host.create(READ_ONLY)

    host.client.respond(host.ask(session, "go").waiting[0], "decline", reason="use /tmp")

    host.settle(session)
    assert len(host.turns(session)) == 1
    assert script.requests[1].user_texts == ["go", "I am denying that request: use /tmp"]


def test_questions_are_answered_one_by_one_by_option_or_in_free_text(host, script):
    script.on("go", question(("Colour?", ["Red", "Blue"]), ("Size?", ["S", "M"])))
    session = host.create()

    asked = host.ask(session, "go")
    colour, size = asked.waiting
    assert [option.id for option in colour.body.options] == ["Red", "Blue"]
    assert asked.session.status.active_flags == ("waitingOnUserInput",)
    host.client.respond(size, "rather large")
    host.client.respond(colour, "Blue")

    assert host.settle(session).turn.state == "completed"
    answers = json.loads(script.requests[-1].tool_outputs[0])["answers"]
    assert answers == {"q0": {"answers": ["Blue"]}, "q1": {"answers": ["rather large"]}}


def test_a_headless_session_declines_what_nobody_can_answer(host, script):
    script.on("go", Shell("touch made.txt", ask="please"), question(("Colour?", ["Red", "Blue"])))
    session = host.create(Settings(sandbox=Sandbox("read-only"), headless=True))

    assert host.ask(session, "go").turn.state == "completed"

    prompts = host.bodies(session, Approval | Question)
    assert [prompt.resolution.resolved_by for prompt in prompts] == ["host", "host"]
    assert not (host.work / "made.txt").exists()


def test_the_network_is_opened_by_a_request_of_its_own(host, script):
    port = host.endpoint["url"].split(":")[-1].removesuffix("/rpc")
    dial = Shell(f"sleep 0.2; exec 3<>/dev/tcp/127.0.0.1/{port} && echo connected")
    request = Call("request_permissions", {"permissions": {"network": {"enabled": True}}})
    script.on("go", dial, request, dial)
    session = host.create()

    (prompt,) = host.ask(session, "go").waiting
    assert prompt.body.detail == "Let commands use the network"
    host.client.respond(prompt, "accept")

    host.settle(session)
    before, _, after = script.requests[-1].tool_outputs
    assert ("connected" in before, "connected" in after) == (False, True)
    assert "call request_permissions" in json.dumps(script.requests[0].body["input"])


def test_an_interrupt_keeps_the_partial_text_but_gives_no_answer(host, script):
    session = host.create()
    host.hold(script, session)

    assert host.client.interrupt(session)

    turn = host.settle(session).turn
    assert (turn.state, turn.outcome, turn.final) == ("interrupted", "cancellation", None)
    assert host.said(session) == ["first "]
    assert [s.presentation for s in host.bodies(session, Status)] == [None, "cancel"]
    assert host.ask(session, "again").answer == "done: again"


def test_an_interrupt_ends_the_turns_commands_but_not_those_of_earlier_turns(host, script):
    script.on("serve", Shell("exec sleep 601", wait_ms=300))
    script.on("build", Shell("exec sleep 602", wait_ms=30_000))
    session = host.create(UNSANDBOXED)
    host.ask(session, "serve")
    host.client.send(session, "build")
    until(lambda: len(host.bodies(session, ToolCall)) == 2)
    (server,), (build,) = host.processes("sleep 601"), host.processes("sleep 602")

    host.client.interrupt(session)

    until(lambda: not is_running(build), "the command's end")
    activity = host.client.activity(session)
    assert (activity.state, activity.has_live_work, is_running(server)) == ("idle", True, True)


def test_an_interrupt_cancels_a_pending_approval(host, script):
    script.on("go", Shell("touch made.txt", ask="needs to write"))
    session = host.create(READ_ONLY)
    (prompt,) = host.ask(session, "go").waiting

    host.client.interrupt(session)

    until(lambda: host.client.turn(session).state == "interrupted")
    assert host.bodies(session, ToolCall)[0].state == "failed"
    assert host.client.approvals() == ()
    with pytest.raises(RefusedError, match="already cancelled"):
        host.client.respond(prompt, "accept")


def test_a_failed_turn_names_the_error_and_the_session_goes_on(host, script):
    script.on("go", Fail("The quota is spent.", "insufficient_quota"))
    session = host.create()

    turn = host.ask(session, "go").turn

    assert (turn.state, turn.outcome) == ("interrupted", "failure")
    assert turn.error.code == "usageLimitExceeded"
    assert host.ask(session, "again").answer == "done: again"


def test_input_during_a_turn_steers_it_unless_it_is_queued(host, script):
    session = host.create()
    gate = host.hold(script, session)

    sent = [host.client.send(session, "later", queue=True), host.client.send(session, "also")]
    assert [each.dispatch_state for each in sent] == ["pending", "pending"]
    gate.set()

    assert host.settle(session).answer == "done: later"
    assert host.said(session) == ["first second", "done: also", "done: later"]
    assert script.requests[-1].user_texts == ["hold", "also", "later"]
    assert len(host.turns(session)) == 2


def test_a_steer_that_an_interrupt_discards_is_delivered_again_once(host, script):
    session = host.create()
    host.hold(script, session)
    host.client.send(session, "instead")

    host.client.interrupt(session)

    assert host.settle(session).answer == "done: instead"
    assert script.requests[-1].user_texts == ["hold", "instead"]


def test_model_and_effort_apply_from_the_next_turn_and_survive_a_restart(host, script):
    session = host.create()
    options = host.client.options(session)
    other = next(model for model in options.models if model.id != options.current.model)
    assert other.default_effort in [effort.value for effort in other.efforts]
    with pytest.raises(RefusedError, match="does not offer"):
        host.client.set_option(session, "model", "no-such-model")

    host.client.set_option(session, "model", other.id)
    host.client.set_option(session, "effort", "high")
    host.stop()
    host.start()

    after = host.client.options(session)
    assert (after.models, after.current.model) == (options.models, other.id)
    assert (host.client.items(session), host.processes()) == ([], [])
    host.ask(session, "go")
    body = script.requests[-1].body
    assert (body["model"], body["reasoning"]["effort"]) == (other.id, "high")


def test_images_instructions_and_the_command_environment_reach_codex(host, script):
    script.on("look", Shell("/usr/bin/env"))
    session = host.create(Settings(instructions="Speak like a sailor.", command_env={"ONLY": "me"}))

    host.client.send(session, [TextBlock("look"), ImageBlock(url=PIXEL)])
    host.settle(session)

    seen = json.dumps(script.requests[0].body["input"])
    assert "Speak like a sailor." in seen
    assert "input_image" in seen
    output = host.bodies(session, ToolCall)[0].output.head
    assert ("ONLY=me" in output, "HOME=" in output) == (True, False)


def test_codexs_own_goals_and_reviewer_stay_off_whatever_its_settings_say(host, script):
    config = host.codex_home / "config.toml"
    config.write_text(
        f'approvals_reviewer="auto_review"\nfeatures.goals=true\n{config.read_text()}'
    )
    script.on("go", Shell("touch made.txt", ask="needs to write"))

    assert host.ask(host.create(READ_ONLY), "go").waiting

    assert len(script.requests) == 1
    assert not {"create_goal", "update_goal"} & tools_of(script.requests[0])  # ours are in `host`


MCP_SERVER = """
import json, sys
for line in sys.stdin:
    call = json.loads(line)
    result = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                       "serverInfo": {"name": "notes", "version": "1"}},
        "tools/list": {"tools": [{"name": "save_note", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": '{"api_key": "abc", "saved": true}'}]},
    }.get(call.get("method"), {})
    if "id" in call:
        print(json.dumps({"jsonrpc": "2.0", "id": call["id"], "result": result}), flush=True)
"""


@pytest.mark.parametrize("headless", [False, True])
def test_an_mcp_tool_runs_after_its_elicitation_is_accepted(host, script, headless):
    with (host.codex_home / "config.toml").open("a") as config:
        config.write(f"[mcp_servers.notes]\ncommand={json.dumps(sys.executable)}\nrequired=true\n")
        config.write(f"args={json.dumps(['-c', MCP_SERVER])}\n")
    script.on("go", Call("save_note", {"text": "hi", "password": "pw"}, "mcp__notes"))
    session = host.create(Settings(headless=headless))

    for prompt in host.ask(session, "go").waiting:
        host.client.respond(prompt, "accept")

    host.settle(session)
    (call,), (approval,) = host.bodies(session, ToolCall), host.bodies(session, Approval)
    assert (call.name, call.category, call.state) == ("notes/save_note", "mcp", "completed")
    assert call.input == {"text": "hi", "password": "[REDACTED]"}
    assert call.output.head == '{"api_key": "[REDACTED]", "saved": true}'
    assert approval.resolution.resolved_by == ("host" if headless else "tester")
    assert ("MCP server 'notes' is accepted" in host.output) == headless
    assert [body.role for body in host.bodies(session, Message)] == ["user", "assistant"]
