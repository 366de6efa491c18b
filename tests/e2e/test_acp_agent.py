"""`moorage acp`, driven by the official ACP client, on a real host with the real Codex."""

import base64
import json
import subprocess

import pytest
from acp import RequestError, schema

from moorage.ops.scripted.steps import Fail, HostTool, Patch, Say, Shell, Think, question
from tests.support.editor import Editor, embedded, image
from tests.support.guardian import mark, marks, sent
from tests.support.host import MOORAGE
from tests.support.model import DENY
from tests.support.waits import until

PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJg"
    "gg=="
)
COLOUR = question(("Colour?", ["Red", "Blue"]))


def words_on(card):
    return " ".join(each["content"]["text"] for each in card["content"] if "content" in each)


def refusal(call, *arguments, **named):
    with pytest.raises(RequestError) as raised:
        call(*arguments, **named)
    return raised.value.code, str(raised.value)


def test_an_editor_starts_a_host_and_drives_turns_with_approvals(cold_host, script):
    host = cold_host
    (host.work / "notes.txt").write_text("one\n")
    script.on(
        "go",
        [Think("hmm"), Say("Looking.", "commentary"), Shell("echo hi | tee made", ask="to write")],
        Patch("*** Update File: notes.txt\n@@\n-one\n+two"),
        COLOUR,
        Say(["All ", "done."]),
    )
    with Editor(host, "--sandbox", "read-only") as editor:
        assert editor.hello.agent_capabilities.load_session
        server = schema.McpServerStdio(name="tracker", command="/bin/false", args=[], env=[])
        session = editor.new([server])
        assert "MCP servers are not passed on: tracker" in editor.stderr
        ended = editor.start(session, "go")

        command = editor.asked()
        assert (command.subject.title, command.subject.kind) == ("echo hi | tee made", "execute")
        kinds = {option.option_id: option.kind for option in command.options}
        assert (kinds["accept"], kinds["decline"]) == ("allow_once", "reject_once")
        assert [card["status"] for card in editor.cards(session)] == ["pending"]
        assert not (host.work / "made").exists()
        command.choose("accept")

        edit, notes = editor.asked(), str(host.work / "notes.txt")
        diff = edit.subject.content[-1]
        assert (diff.path, diff.old_text, diff.new_text) == (notes, "one\n", "two\n")
        assert [place.path for place in edit.subject.locations] == [notes]
        edit.choose("decline")

        colour = editor.asked()
        assert [option.name for option in colour.options] == ["Red", "Blue"]
        colour.choose("Blue")

        assert ended() == "end_turn"
        assert (host.work / "made").read_text() == "hi\n"
        assert (host.work / "notes.txt").read_text() == "one\n"
        assert "Blue" in script.requests[-1].tool_outputs[-1]
        cards = editor.cards(session)
        assert [card["status"] for card in cards] == ["completed", "failed", "completed"]
        assert "```\nhi\n```" in words_on(cards[0])
        assert editor.text(session) == "Looking.All done."
        assert editor.text(session, "agent_thought_chunk") == "hmm"
        assert editor.text(session, "user_message_chunk") == ""
        assert editor.updates(session, "usage_update")[-1]["used"] > 0
        assert editor.updates(session, "session_info_update")[-1]["title"] == "go"
        first = next(each for each in editor.received if session in json.dumps(each))
        assert first["result"]["sessionId"] == session

        # Someone answers in the CLI first.
        script.on("again", mark(host, "elsewhere"))
        ended, ignored = editor.start(session, "again"), editor.asked()
        host.cli("approve", host.client.approvals()[0].id)
        assert (ended(), marks(host)) == ("end_turn", ["elsewhere"])
        until(ignored.reply.cancelled, "the request to be withdrawn")

        # A delegated thread asks, after its parent's turn. A dismissed request is put again.
        script.on("delegate", HostTool("create_thread", {"prompt": "assist"}))
        script.on("assist…", mark(host, "thread"))
        assert editor.prompt(session, "delegate") == "end_turn"
        editor.asked().dismiss()
        until(lambda: f"moorage approve {host.client.approvals()[0].id}" in editor.text(session))
        assert editor.prompt(session, "and now") == "end_turn"
        of_thread = editor.asked()
        assert of_thread.subject.title.startswith("Thread ")
        of_thread.choose("accept")
        until(lambda: marks(host) == ["elsewhere", "thread"])
        until(lambda: {card["status"] for card in editor.cards(session)[3:]} == {"completed"})


def test_a_session_outlives_its_editor_and_its_host(host, script):
    gate = script.gate()

    def pieces():
        yield "first "
        gate.wait()
        yield from ("second ", "third")

    script.on("go", [Say("Asking. ", "commentary"), mark(host, "once")], Say(pieces()))
    with Editor(host) as editor:
        session = editor.new()
        editor.start(session, "go")
        editor.asked()

    with Editor(host) as editor:
        (listed,) = editor.call("list_sessions", cwd=str(host.work)).sessions
        assert (listed.session_id, listed.title) == (session, "go")
        assert editor.call("list_sessions", cwd=str(host.home)).sessions == []
        editor.open("load_session", session)
        assert editor.text(session, "user_message_chunk") == "go"
        assert editor.text(session) == "Asking. "
        editor.asked().choose("accept")
        until(lambda: editor.text(session) == "Asking. first ")

        ended = editor.start(session, "steer")
        until(lambda: host.said(session, "user") == ["go", "steer"])
        host.kill()
        gate.set()
        host.start()
        assert ended() == "end_turn"
        assert editor.text(session) == "Asking. first second thirddone: steer"
        assert (marks(host), len(editor.cards(session))) == (["once"], 1)

        # It is followed through a close, and what is said elsewhere is shown.
        editor.received.clear()
        editor.open("resume_session", session)
        host.client.close(session)
        host.ask(session, "from afar")
        until(lambda: editor.text(session) == "done: from afar")
        assert editor.text(session, "user_message_chunk") == "from afar"


def test_the_guardian_forms_attachments_models_commands_cancels_and_errors(host, script):
    with Editor(host, "--approvals", "guardian", forms=True) as editor:
        session = editor.new()
        script.judge("risky", DENY)
        script.on("go", COLOUR, mark(host, "safe"), mark(host, "risky"))
        ended, form = editor.start(session, "go"), editor.asked()
        assert (form.subject, set(form.options)) == ("Colour?", {"choice", "text"})
        form.reply.set_result(schema.AcceptElicitationResponse(content={"text": "Teal"}))
        assert (ended(), marks(host)) == ("end_turn", ["safe"])
        answered, allowed, denied = map(words_on, editor.cards(session))
        assert "Teal" in answered
        assert "Allowed by the Guardian" in allowed
        assert "Denied by the Guardian (critical risk, authorization low): Too broad." in denied

        model = host.client.options(session).models[1]
        effort = model.efforts[0].value
        editor.call("set_config_option", session_id=session, config_id="model", value=model.id)
        now = editor.call("set_config_option", session_id=session, config_id="effort", value=effort)
        assert [option.current_value for option in now.config_options] == [model.id, effort]
        attached = (
            image(PIXEL),
            schema.ResourceContentBlock(name="a b", uri="file:///src/a%20b.py"),
            embedded("file:///src/c.py", text="unsaved = 1"),
        )
        assert editor.prompt(session, "look", *attached) == "end_turn"
        request = script.requests[-1]
        assert (request.body["model"], request.body["reasoning"]["effort"]) == (model.id, effort)
        for part in ("data:image/png;base64,", "/src/a b.py", "unsaved = 1"):
            assert part in sent(request)

        script.held("hold")
        ended = editor.start(session, "hold")
        until(lambda: editor.text(session).endswith("first "))
        editor.call("cancel", session_id=session)
        assert (ended(), host.client.turn(session).outcome) == ("cancelled", "cancellation")
        script.held("early")
        ended = editor.start(session, "early")
        editor.call("cancel", session_id=session)
        assert (ended(), host.client.describe(session).status.type) == ("cancelled", "idle")

        script.on("fail", Fail("Out of luck."))
        assert refusal(editor.prompt, session, "fail") == (-32603, "The turn failed: Out of luck.")

        (offered,) = editor.updates(session, "available_commands_update")
        assert [each["name"] for each in offered["availableCommands"]] == ["compact", "goal"]
        assert editor.prompt(session, "/compact") == "end_turn"
        assert "Context compacted" in editor.text(session)
        script.on("tidy up…", HostTool("update_goal", {"status": "complete"}))
        assert editor.prompt(session, "/goal tidy up") == "end_turn"
        assert "Goal complete: tidy up" in editor.text(session)

        not_an_image = image(base64.b64encode(b"words").decode())
        choose = {"session_id": session, "config_id": "model", "value": "no-such"}
        for (code, message), expected, cause in [
            (refusal(editor.prompt, session, " "), -32602, "empty"),
            (refusal(editor.prompt, session, not_an_image), -32602, "not a PNG"),
            (refusal(editor.prompt, "never-opened", "hi"), -32002, "not open"),
            (refusal(editor.open, "load_session", "never-made"), -32002, "no session"),
            (refusal(editor.call, "new_session", cwd="here"), -32602, "absolute"),
            (refusal(editor.call, "new_session", cwd=f"{host.work}/gone"), -32602, "gone"),
            (refusal(editor.call, "set_config_option", **choose), -32602, "no-such"),
        ]:
            assert (code, cause in message) == (expected, True), message

        host.client.delete(session)
        until(lambda: "No longer following" in editor.text(session))
        assert refusal(editor.prompt, session, "hi")[0] == -32002


def test_it_refuses_a_standard_input_that_no_editor_holds(tmp_path):
    env = {"HOME": str(tmp_path), "MOORAGE_DATA": str(tmp_path)}
    done = subprocess.run([MOORAGE, "acp"], env=env, stdin=subprocess.DEVNULL, capture_output=True)
    assert (done.returncode, done.stdout) == (2, b"")
    assert b"for an editor to run" in done.stderr
