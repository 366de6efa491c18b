"""Codex's frames, the odd ones above all, as they end up in the journal."""

import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from moorage.actors.codecs.codex import dispatch, items
from moorage.events.decider.lifecycle.types import Create
from moorage.events.decider.turns.types import Cancel
from moorage.events.model.items import Approval, Message, ToolCall
from moorage.events.model.settings import Sandbox, Settings
from moorage.ops.gateway.methods.output import output as read_output
from moorage.ops.protocol import OutputParams
from tests.support.rig import MODELS, SECRET, command_item, identity, opening_reply


def begin_opening(rig, settings=None, stop_at=None):
    created = rig.do(Create(rig.operation(None), identity(settings=settings)))
    rig.open(stop_at)
    return created


def test_the_thread_is_the_first_call_after_the_handshake_and_every_setting_goes_again(rig):
    sandbox = Sandbox(writable_roots=("/extra",), exclude_slash_tmp=True)
    rig.create(Settings(sandbox=sandbox, instructions="Be brief.")).ensure()
    rig.exit()
    rig.open()

    assert [frame["method"] for frame in rig.written[:3]] == [
        "initialize",
        "initialized",
        "thread/start",
    ]
    ((start,), (resume,)) = rig.calls("thread/start"), rig.calls("thread/resume")
    del start["params"]["historyMode"], start["params"]["dynamicTools"]
    assert resume["params"] == start["params"] | {"threadId": "th1", "excludeTurns": True}
    filesystem = resume["params"]["config"]["permissions.moorage"]["filesystem"]
    assert filesystem == {"/extra": "write", ":slash_tmp": "read", "/data": "deny"}


@pytest.mark.parametrize(
    "wider",
    [
        {"sandbox": {"type": "dangerFullAccess"}},
        {"sandbox": {"type": "workspaceWrite", "networkAccess": True}},
        {"activePermissionProfile": None},
        {"approvalPolicy": "never"},
        {"approvalsReviewer": "auto_review"},
    ],
)
def test_a_child_that_did_not_apply_a_setting_is_not_used(rig, wider):
    created = begin_opening(rig, stop_at="thread/start")
    rig.reply("thread/start", opening_reply(rig.written[-1], "th1") | wider)
    assert rig.state.process.phase == "stopping"
    rig.exit()
    assert "did not apply" in rig.result(created).message


def test_every_page_of_models_is_read_and_hidden_ones_left_out(rig):
    begin_opening(rig, stop_at="model/list")
    rig.reply("model/list", {"data": [{"model": "secret", "hidden": True}], "nextCursor": "2"})
    rig.reply("model/list", {"data": MODELS})
    assert rig.calls("model/list")[-1]["params"] == {"cursor": "2"}
    assert [model.id for model in rig.state.lifecycle.models] == ["big", "small"]


def test_message_ids_count_within_the_turn_and_are_percent_encoded(rig):
    rig.create()
    for turn_id in ("a:b/c", "t2"):
        rig.run(turn_id=turn_id)
        item = {"type": "agentMessage", "id": "the-same-id", "text": turn_id}
        rig.notify("item/completed", item=item, turnId=turn_id)
        rig.end(turn_id)
    said = [item.item_id for item in rig.items(Message) if item.body.role == "assistant"]
    assert said == ["codex:th1:a%3Ab%2Fc:1", "codex:th1:t2:1"]


@pytest.mark.parametrize(
    ("params", "text"),
    [
        ({"delta": " \n", "text": "no"}, " \n"),
        ({"delta": {"value": "b", "content": "no"}, "text": "no"}, "b"),
        ({"delta": {"text": 1}, "chunk": "c", "content": "no"}, "c"),
        ({"delta": None}, ""),
    ],
)
def test_the_text_of_a_delta(params, text):
    assert items.delta_text(params) == text


@pytest.mark.parametrize(
    ("whole", "kept"), [("Final.", "Final."), (None, "a  b"), ("a  b", "a  b")]
)
def test_a_completed_text_replaces_the_deltas_if_there_is_one(rig, whole, kept):
    rig.create().run()
    rig.stream("m1", "")
    assert rig.said() == []
    for piece in ("a", " ", " b"):
        rig.stream("m1", piece)
    rig.notify("item/mcpToolCall/progress", itemId="m1", message="not text")
    rig.notify("item/commandExecution/outputDelta", itemId="m1", delta="not text\n")
    rig.say("m1", whole, phase="final_answer")
    assert (rig.said(), rig.bodies(Message)[-1].phase) == ([kept], "final_answer")


def test_a_message_finished_within_one_batch_is_written_once(rig):
    rig.create().run()
    deltas = [
        {"method": "item/agentMessage/delta", "params": {"itemId": "m", "delta": d}} for d in "abc"
    ]
    done = {
        "method": "item/completed",
        "params": {"item": {"type": "agentMessage", "id": "m", "text": "abc"}},
    }
    rig.feed(*deltas, done)
    assert (rig.said(), rig.items()[-1].revision) == (["abc"], 1)
    lines = [json.dumps(frame, separators=(",", ":")).encode() for frame in (deltas[0], done)]
    assert list(map(dispatch.delta_name, lines)) == ["item/agentMessage/delta", None]


CHANGES = [{"path": "a.py", "kind": {"type": "update", "move_path": "../b.py"}, "diff": "-x"}]


@pytest.mark.parametrize(
    ("item", "row"),
    [
        (command_item(command="a\n  b"), ("commandExecution", "shell", "command", "Bash", "a b")),
        (
            {"type": "fileChange", "changes": CHANGES},
            ("fileChange", "apply_patch", "edit", "Edit", "a.py, ../b.py"),
        ),
        ({"type": "fileChange"}, ("fileChange", "apply_patch", "edit", "Edit", "file changes")),
        (
            {"type": "mcpToolCall", "server": "s", "tool": "t", "arguments": {"a": 1}},
            ("mcpToolCall", "s/t", "mcp", "t", '{"a":1}'),
        ),
        (
            {"type": "dynamicToolCall", "namespace": "n", "tool": "read", "arguments": {}},
            ("dynamicToolCall", "n/read", "mcp", "read", "{}"),
        ),
        (
            {"type": "webSearch", "query": "q"},
            ("webSearch", "web_search", "generic", "WebSearch", "q"),
        ),
        (
            {"type": "sleep", "durationMs": 5},
            ("sleep", "sleep", "generic", "sleep", '{"durationMs":5}'),
        ),
        (
            {"type": "futureToolCall", "path": "p"},
            ("other", "futureToolCall", "generic", "futureToolCall", "p"),
        ),
    ],
)
def test_a_tool_call_is_one_item_with_its_category(rig, item, row):
    rig.create().run()
    for method in ("item/started", "item/completed"):
        rig.notify(method, item=item | {"id": "c1"})
    (call,) = rig.bodies(ToolCall)
    assert (call.tool_type, call.name, call.category, call.summary.label, call.summary.body) == row
    assert (call.call_id, call.state) == ("c1", "completed")


@pytest.mark.parametrize(
    "ending",
    [
        {"status": "declined"},
        {"status": "completed", "exitCode": 2},
        {"error": {"message": "x"}},
        {"success": False},
        {"result": {"isError": True}},
    ],
)
def test_a_call_that_went_wrong_is_failed(rig, ending):
    rig.create().notify("item/completed", item=command_item(**ending))
    assert rig.bodies(ToolCall)[0].state == "failed"


def test_a_large_input_is_cut_after_redaction_and_loses_no_path(rig):
    changes = [{"path": f"{'d' * 190}{SECRET}", "kind": "add", "diff": "x" * 20_000}, *CHANGES]
    rig.create().notify(
        "item/completed", item={"type": "fileChange", "id": "c", "changes": changes}
    )
    (call,) = rig.bodies(ToolCall)
    assert (len(call.summary.body), len(call.summary.params), call.input["truncated"]) == (
        200,
        4096,
        True,
    )
    assert call.summary.paths[1:] == ("/repo/a.py", "/b.py")
    assert SECRET[:5] not in str(rig.commits[-1].commit)


def test_an_approval_says_how_much_is_cut_beyond_its_limit(rig):
    rig.create().ask_approval(command=f"echo {'x ' * 2**19}; rm y")
    (asked,) = rig.bodies(Approval)
    assert "[… 11 bytes cut …]" in asked.detail
    assert asked.detail.endswith("; rm y")


def test_an_approval_of_an_mcp_call_has_all_of_its_arguments(rig):
    given = {"text": f"{'word ' * 5000}{SECRET} the end"}
    meta = {"codex_approval_kind": "mcp_tool_call", "tool_name": "post", "tool_params": given}
    params = {"serverName": "blog", "message": "Allow?", "_meta": meta}
    rig.create().feed({"id": 0, "method": "mcpServer/elicitation/request", "params": params})
    (asked,) = rig.bodies(Approval)
    assert asked.detail.endswith('the end"}')
    assert SECRET not in asked.detail


def test_output_streams_by_whole_lines_so_a_split_secret_is_caught(rig):
    rig.create().run()
    rig.notify("item/started", item=command_item())
    for piece in ("one\ntwo " + SECRET[:6], SECRET[6:], "\nthree"):
        rig.notify("item/commandExecution/outputDelta", itemId="c1", delta=piece)
    assert rig.bodies(ToolCall)[0].output.head == "one\ntwo [REDACTED]\n"

    rig.notify("item/completed", item=command_item(status="completed"))

    output = rig.bodies(ToolCall)[0].output
    assert (output.head, output.char_length) == ("one\ntwo [REDACTED]\nthree", 24)
    assert SECRET[:6] not in str([change.commit for change in rig.commits])


def test_an_item_of_an_unknown_type_is_kept_as_a_frame(rig):
    rig.create().notify("item/completed", item={"type": "hologram", "id": "h", "says": SECRET})
    frame = rig.notes("provider-frame")[0].provider_frame
    assert (frame.provider, frame.kind) == ("codex", "hologram")
    assert json.loads(frame.payload.head)["says"] == "[REDACTED]"


@pytest.mark.parametrize("option", ["accept", "decline", "cancel"])
def test_an_elicitation_is_answered_with_an_action(rig, option):
    params = {"serverName": "notes", "message": "Save?"}
    rig.create().feed({"id": "e", "method": "mcpServer/elicitation/request", "params": params})
    assert (rig.bodies(Approval)[0].title, rig.answers()) == ("Approve this action?", [])
    rig.respond(option)
    (answer,) = rig.answers()
    assert (answer["id"], answer["result"]["action"], "decision" in answer["result"]) == (
        "e",
        option,
        False,
    )


def test_an_unknown_request_is_refused_at_once(rig):
    rig.create().feed({"id": 3, "method": "future/request", "params": {}})
    assert [(each["id"], each["error"]["code"]) for each in rig.answers()] == [(3, -32601)]


def test_a_retried_model_request_is_one_warning(rig):
    rig.create().run()
    for attempt in (1, 2):
        rig.notify("error", willRetry=True, error={"message": f"Reconnecting {attempt}"})
    assert [note.text for note in rig.notes("provider-retry")] == ["Reconnecting 2"]


def test_broken_lines_are_repaired_or_recorded_and_the_link_lives_on(rig):
    rig.create().run()
    delta = b'o{"method":"item/agentMessage/delta","params":{"itemId":"m","delta":"%b"}}\n'
    pieces = (b"a\xff", rb"\ud83d|\ud83d\ude00|\\ud83d", "\u2028\x85".encode())
    rig.spool(b"".join(delta % piece for piece in pieces))
    rig.spool(b"onot json\no[1]\no" + b"[" * 5000 + b'\no{"method":"item/started","params":{}}\n')
    rig.end()
    assert rig.turns()[0].final.text == "a\ufffd\ufffd|😀|\\ud83d\u2028\x85"
    assert len(rig.notes("provider-frame")) == 4


def test_an_oversized_frame_leaves_a_marker_and_no_request_waiting(rig):
    asked = rig.create().reset("compact")
    rig.spool(b'd70000000 {"method":"item/fileChange/requestApproval","id":4,"params":{"x":"yy\n')
    rig.spool(
        b'd70000001 {"id":%d,"result":{"x":"yy\n' % rig.calls("thread/compact/start")[0]["id"]
    )
    assert "70000000 bytes" in rig.notes("provider-frame")[0].provider_frame.payload.head
    assert [(each["id"], "error" in each) for each in rig.answers()] == [(4, True)]
    assert rig.result(asked)["state"] == "unknown"


FIELDS = [
    *("item", "id", "type", "itemId", "turnId", "turn", "status", "delta", "text", "command"),
    *("changes", "path", "kind", "questions", "question", "options", "label", "tool", "result"),
    *("error", "message", "phase", "summary", "content", "tokenUsage", "total", "inputTokens"),
    *("requestId", "permissions", "exitCode", "clientId", "willRetry", "codexErrorInfo"),
]
WORDS = [
    "agentMessage",
    "userMessage",
    "reasoning",
    "commandExecution",
    "fileChange",
    "mcpToolCall",
    "t1",
    "",
]
METHODS = [
    *dispatch._FROM_ANY_THREAD,
    *dispatch._FROM_OWN_THREAD,
    "item/tool/requestUserInput",
    "item/commandExecution/requestApproval",
    "item/permissions/requestApproval",
]
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(WORDS),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(FIELDS), inner, max_size=5)
    ),
    max_leaves=8,
)
OBJECTS = st.dictionaries(st.sampled_from(FIELDS), VALUES, max_size=5)
ITEMS = st.builds(
    lambda more, kind, own_id: more | {"type": kind, "id": own_id, "command": "c", "tool": "t"},
    OBJECTS,
    st.sampled_from(WORDS),
    st.sampled_from(WORDS),
)


@settings(max_examples=300, suppress_health_check=list(HealthCheck))
@given(method=st.sampled_from(METHODS), params=OBJECTS, item=ITEMS, request_id=st.integers(0, 99))
def test_no_frame_of_any_shape_brings_a_session_down(rig, method, params, item, request_id):
    if not rig.state.exists:
        rig.create()
    frame = {"method": method, "params": {"item": item} | params}
    rig.feed(frame | ({"id": request_id} if "request" in method.rpartition("/")[2] else {}))
    before = rig.state
    rig.restart_host()
    assert rig.state == before


def hook(rig, event, call_id="c1", command="rm a && touch /b", **more):
    told = {"tool_name": "Bash", "tool_use_id": call_id, "tool_input": {"command": command}} | more
    run = {"source": "sessionFlags", "eventName": event, "status": "completed"}
    rig.notify("hook/completed", turnId="t1", run=run | {"entries": [{"text": json.dumps(told)}]})


def test_a_command_with_no_item_is_taken_from_its_hooks(rig):
    rig.create().run()
    hook(rig, "preToolUse")
    hook(rig, "postToolUse", tool_response=f"Permission denied {SECRET}")
    hook(rig, "preToolUse", "c2")
    rig.notify("item/completed", item=command_item("c2", status="completed"), turnId="t1")
    hook(rig, "postToolUse", "c2", tool_response="")
    rig.end()

    refused, ran = rig.bodies(ToolCall)
    assert (refused.input["command"], refused.state) == ("rm a && touch /b", "failed")
    assert (refused.output.head, ran.state) == ("Permission denied [REDACTED]", "completed")


def test_a_call_that_is_given_up_at_the_turns_end_leaves_its_answer_standing(rig):
    rig.create().run()
    rig.say("m", "The answer.")
    hook(rig, "preToolUse")
    rig.end()
    assert (rig.turns()[0].final.text, len(rig.bodies(ToolCall))) == ("The answer.", 1)


def test_an_item_that_comes_late_takes_the_place_of_a_command_given_up_on(rig):
    rig.create().run()
    hook(rig, "preToolUse")
    rig.spend(10)
    assert [call.state for call in rig.bodies(ToolCall)] == ["failed"]
    rig.notify("item/started", item=command_item(), turnId="t1")
    rig.notify("item/completed", item=command_item(status="completed"), turnId="t1")
    assert [call.state for call in rig.bodies(ToolCall)] == ["completed"]


def test_a_sub_agent_that_starts_after_a_stop_is_stopped_and_one_that_stays_costs_the_process(rig):
    rig.create().run()
    started = {"type": "subAgentActivity", "id": "a", "kind": "started", "agentThreadId": "kid"}
    rig.notify("item/started", item=started)
    rig.end()
    assert rig.cancel() == {"turnId": "t1", "cancelled": False}
    assert rig.result(rig.do(Cancel(rig.operation(), "t1", subagents=True)))["cancelled"]

    rig.notify("turn/started", threadId="kid", turn={"id": "k1"})

    assert [each["params"] for each in rig.calls("turn/interrupt")] == [
        {"threadId": "kid", "turnId": "k1"}
    ]
    rig.fire("cancel")
    assert rig.state.process.phase == "stopping"


def test_an_output_over_the_limit_keeps_both_ends_and_says_what_is_lost(rig):
    rig.create().run()
    rig.work(output=f"start{'é' * 2**22}end")
    (item,) = rig.items(ToolCall)
    with rig.store.read() as txn:
        kept = read_output(txn, OutputParams(rig.session_id, item.sequence))
    assert (kept.text[:6], kept.text[-4:], kept.complete) == ("starté", "éend", False)
    assert "bytes cut" in kept.text
    assert 2**22 - 8 < len(kept.text.encode()) < 2**22 + 64
    assert (item.body.output.byte_length, item.body.output.tail[-3:]) == (2**23 + 8, "end")
