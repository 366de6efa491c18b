"""No frame brings a session down. Each is a real one of its agent, with one value swapped."""

import json

import pytest

from tests.support.other_rigs import AcpRig, ClaudeRig, OpenCodeRig

JUNK = (None, 7, -1, "", "x", [], [None], {}, {"type": 1}, True, 1e300)
BASH = {"type": "tool_use", "id": "t", "name": "Bash", "input": {"command": "ls"}}
QUESTIONS = [{"question": "Which?", "options": [{"label": "A"}]}]
PART = {"id": "p", "messageID": "a1", "sessionID": "ses_1"}
INFO = {"id": "a1", "role": "assistant", "sessionID": "ses_1", "tokens": {"cache": {"read": 1}}}


def event(kind, **properties):
    return {"type": kind, "properties": {"sessionID": "ses_1"} | properties}


def update(kind, /, **fields):
    params = {"sessionId": "s1", "update": {"sessionUpdate": kind} | fields}
    return {"method": "session/update", "params": params}


def control(**request):
    return {"type": "control_request", "request_id": "r", "request": request}


FRAMES = {
    ClaudeRig: [
        {
            "type": "stream_event",
            "uuid": "u",
            "event": {
                "type": "message_start",
                "message": {"id": "m", "usage": {"input_tokens": 1}},
            },
        },
        {"type": "stream_event", "event": {"type": "message_delta", "usage": {"output_tokens": 1}}},
        {
            "type": "assistant",
            "uuid": "u",
            "message": {"content": [BASH, {"type": "text", "text": "a"}]},
        },
        {
            "type": "user",
            "message": {"content": [{"type": "tool_result", "tool_use_id": "t", "content": "a"}]},
        },
        control(subtype="can_use_tool", tool_name="Bash", input={"command": "ls"}, tool_use_id="t"),
        control(
            subtype="can_use_tool", tool_name="AskUserQuestion", input={"questions": QUESTIONS}
        ),
        {"type": "system", "subtype": "background_tasks_changed", "tasks": [{"task_id": "b"}]},
        {
            "type": "result",
            "is_error": True,
            "result": "a",
            "modelUsage": {"": {"contextWindow": 1}},
        },
    ],
    OpenCodeRig: [
        event("message.updated", info=INFO | {"time": {}}),
        event("message.part.updated", part=PART | {"type": "text", "text": "", "time": {}}),
        event("message.part.delta", partID="p", delta="a"),
        event(
            "message.part.updated",
            part=PART
            | {
                "type": "tool",
                "tool": "bash",
                "callID": "c",
                "state": {
                    "status": "completed",
                    "input": {"command": "ls"},
                    "metadata": {"exit": 1},
                },
            },
        ),
        event(
            "permission.asked",
            id="r",
            permission="edit",
            metadata={"filepath": "a", "files": [{"filePath": "a"}]},
            tool={"callID": "d"},
        ),
        event("question.asked", id="q", questions=QUESTIONS),
        event("session.error", error={"name": "E", "data": {"message": "a"}}),
        event("message.updated", info=INFO | {"time": {"completed": 1}}),
    ],
    AcpRig: [
        update("agent_message_chunk", messageId="m", content={"type": "text", "text": "a"}),
        update(
            "tool_call",
            toolCallId="c",
            kind="edit",
            title="a",
            status="completed",
            locations=[{"path": "a"}],
            content=[{"type": "diff", "path": "a", "oldText": "x", "newText": "y"}],
        ),
        update(
            "config_option_update",
            configOptions=[
                {
                    "id": "m",
                    "category": "model",
                    "currentValue": "a",
                    "options": [{"value": "a", "name": "A"}],
                }
            ],
        ),
        update("usage_update", used=1, size=2),
        {
            "id": 1,
            "method": "session/request_permission",
            "params": {
                "sessionId": "s1",
                "toolCall": {
                    "toolCallId": "d",
                    "kind": "execute",
                    "rawInput": {"command": "ls", "cwd": "/"},
                },
                "options": [{"kind": "allow_once", "optionId": "y"}],
            },
        },
        {"id": 3, "result": {"stopReason": "end_turn", "usage": {"inputTokens": 1}}},
    ],
}


def spoiled(value):
    yield from JUNK
    places = value if isinstance(value, dict) else range(len(value)) if type(value) is list else ()
    for place in places:
        for inner in spoiled(value[place]):
            copy = value.copy()
            copy[place] = inner
            yield copy


@pytest.mark.parametrize("kind", FRAMES)
def test_it_is_read_or_noted_and_what_it_asks_can_be_answered(kind, tmp_path):
    frames, count = FRAMES[kind], 0
    with kind(tmp_path / "log") as first:
        for at, frame in enumerate(frames):
            for junk in spoiled(frame):
                count += 1
                rig = kind(None, f"session-{count}", first.store).create()
                rig.send("go") if kind is AcpRig else rig.run()
                try:
                    rig.feed(*frames[:at], junk)
                    for prompt in rig.state.approvals.open:
                        is_approval = hasattr(prompt.body, "title")
                        rig.respond(
                            "accept", prompt.item_id, "approval" if is_approval else "question"
                        )
                    rig.feed(*frames[at:])
                    rig.exit()
                except Exception as error:
                    error.add_note(json.dumps(junk))
                    raise
                assert "running" not in [turn.state for turn in rig.turns()]
    assert count > 500
