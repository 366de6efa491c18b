"""ACP agents that differ from the real ones, and deaths at exact moments."""

import itertools
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from moorage.actors.codecs.acp import CODEC, tools
from moorage.actors.codecs.acp.joining import joined
from moorage.events.decider.delivery.types import Send
from moorage.events.decider.lifecycle.types import Create
from moorage.events.model.conversation import OpaqueHandle
from moorage.events.model.items import Approval, ImageBlock, Message, ToolCall
from moorage.events.model.usage import Usage
from tests.support.other_rigs import UNCONFINED, AcpRig
from tests.support.rig import AROUND, identity

OPTIONS = [
    {"optionId": "z", "kind": "allow_always"},
    {"optionId": "y", "kind": "allow_once"},
    {"optionId": "n", "kind": "reject_once"},
]


@pytest.fixture
def rig(tmp_path):
    with AcpRig(tmp_path / "log") as rig:
        yield rig


def ask(rig, request_id=0, options=OPTIONS):
    call = {"toolCallId": f"c{rig.now}", "kind": "execute", "rawInput": {"command": ["ls", "a b"]}}
    params = {"sessionId": "s1", "toolCall": call, "options": options}
    rig.feed({"id": request_id, "method": "session/request_permission", "params": params})


def test_the_first_update_proves_a_prompt_and_a_silent_model_does_not_cost_the_agent(rig):
    sent = rig.create().send("go")
    rig.update("available_commands_update", availableCommands=[])
    rig.fire("request")
    assert (rig.dispatch(sent), rig.timers(), rig.turns()[0].state) == (["unknown"], [], "running")

    rig.chunk("At last.")

    assert rig.dispatch(sent) == ["accepted"]


@pytest.mark.parametrize(
    ("before", "replay", "state", "prompts"),
    [
        ("first", ["first", " go\n"], "accepted", 2),
        ("first", ["first"], "pending", 3),
        ("go", ["go"], "unknown", 2),
        ("go", ["go", "go"], "unknown", 2),
        ("first", ["a summary in place of both"], "unknown", 2),
    ],
)
def test_after_a_death_the_played_back_history_settles_only_what_it_can(
    rig, before, replay, state, prompts
):
    rig.create().run(before)
    sent = rig.send("go")
    rig.replay = replay

    rig.die_and_return()

    assert (rig.dispatch(sent), len(rig.calls("session/prompt"))) == ([state], prompts)
    assert rig.said() == []


def test_resuming_an_outside_conversation_records_what_is_played_back_once(rig):
    rig.replay = ["one", "two"]
    rig.create(resume_from=OpaqueHandle("acp", "s1"))
    rig.ensure()
    rig.exit()
    rig.open()

    assert [each.text for each in rig.bodies(Message)] == [
        "one",
        "an old answer",
        "two",
        "an old answer",
    ]
    assert rig.items()[0].item_id == "legacy:acp:s1:1"


def test_what_an_agent_lacks_is_declared_and_refused(rig):
    rig.offer = {}
    can = rig.create().state.lifecycle.capabilities
    assert (can.steer, can.compact, can.images, can.resume, rig.timers()) == (*[False] * 4, [])
    assert "cannot compact" in rig.reset("compact").message
    assert "no images" in rig.do(Send(rig.operation(), (ImageBlock("/a.png"),))).message

    rig.update("available_commands_update", availableCommands=[{"name": "compact"}])
    assert rig.state.lifecycle.capabilities.compact


def test_a_conversation_that_cannot_be_resumed_is_said_to_be_lost_and_a_clear_goes_on(rig):
    rig.offer = {}
    rig.create().run()
    rig.exit(1)
    sent = rig.send("more")
    rig.fire("retry")
    rig.open()
    rig.exit()
    assert "cannot resume a conversation" in rig.submission(sent).reason

    clear = rig.reset("clear")
    rig.open()
    rig.reply("session/new", {"sessionId": "s2"})
    assert rig.result(clear)["state"] == "completed"


@pytest.mark.parametrize("takes_them", [True, False])
def test_instructions_are_passed_on_or_refused(rig, takes_them):
    rig.offer = {"sessionCapabilities": {"systemPrompt": {} if takes_them else None}}
    rig.create(replace(UNCONFINED, instructions="Be brief."))
    if takes_them:
        assert rig.calls("session/new")[0]["params"]["systemPrompt"]["content"] == [
            {"type": "text", "text": "Be brief."}
        ]
    else:
        assert "takes no instructions" in rig.state.process.error


def test_options_go_by_kind_and_never_for_good(rig):
    rig.create().send("go")
    ask(rig)
    assert rig.bodies(Approval)[0].detail == "ls 'a b'"
    rig.respond("decline")
    ask(rig)
    rig.respond("acceptForSession")
    ask(rig)
    ask(rig, options=OPTIONS[:1])
    rig.feed({"id": 9, "method": "fs/write_text_file", "params": {}})

    *outcomes, refused = rig.answers()
    assert [each["result"]["outcome"].get("optionId") for each in outcomes] == ["n", "y", "y", None]
    assert refused["error"]["code"] == -32601


def test_a_cancelled_turn_is_cancelled_whatever_reason_it_gives(rig):
    rig.create().send("go")
    rig.update("usage_update", used=70, size=100)
    ask(rig)
    rig.cancel(rig.turns()[0].turn_id)
    ask(rig, 1)
    rig.update("usage_update", used=0, size=100)
    rig.end("end_turn")

    assert [each["result"]["outcome"]["outcome"] for each in rig.answers()] == ["cancelled"] * 2
    assert (rig.turns()[0].outcome, rig.state.context.use.tokens_used) == ("cancellation", 70)


def test_text_without_ids_is_divided_by_its_kind_and_by_calls(rig):
    rig.create().send("go")
    rig.chunk("Hm.", "agent_thought_chunk")
    rig.chunk("Let me ")
    rig.chunk("look.")
    rig.update("tool_call", toolCallId="c", title="Looking at a", kind="read", status="completed")
    rig.chunk("Cut o")
    rig.update("some_future_kind")
    rig.end("max_tokens")
    rig.chunk("Outside any turn.")

    assert rig.said() == ["Let me look.", "Cut o", "Outside any turn."]
    assert [(each.category, each.state) for each in rig.bodies(ToolCall)] == [("read", "completed")]
    assert [each.error.code for each in rig.turns()] == ["max_tokens"]
    assert rig.notes("provider-frame")[0].provider_frame.kind == "some_future_kind"


@pytest.mark.parametrize(
    ("read", "written", "total"),
    [(80, 7, 110), (80, 10, 110), (100, 7, 110), (100, 10, 110), (80, 7, None)],
)
def test_each_turn_counts_each_token_once_however_its_kinds_are_split(rig, read, written, total):
    counts = {"inputTokens": read, "outputTokens": written, "totalTokens": total}
    rig.create()
    for _ in range(2):
        rig.send("go")
        rig.end(usage=counts | {"cachedReadTokens": 20, "thoughtTokens": 3})
    assert [turn.usage for turn in rig.turns()] == [Usage(100, 20, 10, 3, 110)] * 2


def open_as(rig, name, mode="auto"):
    """Up to where the agent is asked for its mode."""
    own = replace(identity(rig.session_id, UNCONFINED), agent="acp", provider="acp")
    rig.do(Create(rig.operation(None), own))
    greet_as(rig, name)
    listed = [{"id": each} for each in ("auto", "default", "plan")]
    modes = {"currentModeId": mode, "availableModes": listed}
    rig.reply("session/new", {"sessionId": "s1", "modes": modes})


def greet_as(rig, name):
    about = {"agentInfo": {"name": name}, "agentCapabilities": rig.offer}
    rig.reply("initialize", {"protocolVersion": 1} | about)


def test_an_agent_is_not_ready_before_its_mode_is_set_and_a_refusal_is_said(rig):
    open_as(rig, "qwen-code")
    assert rig.state.process.phase == "starting"

    error = {"code": -32603, "message": "Internal error", "data": {"details": "It is locked."}}
    rig.feed({"id": rig.calls("session/set_mode")[0]["id"], "error": error})

    (note,) = rig.notes("provider-mode")
    assert (note.tone, "It is locked." in note.text) == ("warning", True)
    assert rig.state.process.phase == "ready"


def test_an_agent_that_leaves_its_mode_is_put_back_but_not_for_ever(rig):
    open_as(rig, "qwen-code", "default")
    rig.send("go")
    for corrections in (1, 2, 3):
        rig.update("current_mode_update", currentModeId="auto")
        assert len(rig.calls("session/set_mode")) == corrections
        rig.reply("session/set_mode", {})
    rig.update("current_mode_update", currentModeId="auto")

    assert [each["params"]["modeId"] for each in rig.calls("session/set_mode")] == ["default"] * 3
    assert [each.tone for each in rig.notes("provider-mode")] == [None, "warning"] * 4


def test_a_mode_that_allows_less_is_left_as_it_is(rig):
    open_as(rig, "qwen-code", "plan")
    assert (rig.state.process.phase, rig.calls("session/set_mode")) == ("ready", [])


def test_geminis_own_words_in_its_history_do_not_hide_that_a_message_arrived(rig):
    open_as(rig, "gemini-cli", "default")
    sent = rig.send("go")
    rig.exit(-9)
    rig.fire("retry")
    greet_as(rig, "gemini-cli")
    for text in ("<session_context>\nIt.\n</session_context>", "go", "[Function Response: glob]"):
        rig.chunk(text, "user_message_chunk")
    rig.reply("session/load", {})

    assert (rig.dispatch(sent), len(rig.calls("session/prompt"))) == (["accepted"], 1)


def test_the_late_end_of_a_call_is_no_new_call_and_its_id_may_ask_again(rig):
    rig.create().send("go")
    rig.update("tool_call", toolCallId="c", title="Look", status="in_progress")
    rig.end()
    rig.send("more")
    rig.update("tool_call_update", toolCallId="c", status="failed")
    assert len(rig.bodies(ToolCall)) == 1

    params = {"sessionId": "s1", "toolCall": {"toolCallId": "c"}, "options": OPTIONS}
    rig.feed({"id": 0, "method": "session/request_permission", "params": params})
    assert len(rig.bodies(Approval)) == 1


def test_a_title_makes_no_call_the_hosts(rig):
    rig.create().send("go")
    rig.feed({"bridge": 1, "call": {"started": True}})
    for number, title in enumerate(["host_update_goal", "mcp__host__update_goal"]):
        call = {"toolCallId": title, "title": title, "rawInput": {"server": "host", "tool": "x"}}
        params = {"sessionId": "s1", "toolCall": call, "options": OPTIONS}
        rig.feed({"id": number, "method": "session/request_permission", "params": params})

    assert (len(rig.bodies(Approval)), rig.answers()) == (2, [])
    assert {each.tool_type for each in rig.bodies(ToolCall)} == {"other"}


@pytest.mark.parametrize(("server", "answers"), [("host", 1), ("mail", 0)])
def test_a_request_that_names_only_its_server_goes_by_that(rig, server, answers):
    open_as(rig, "@agentclientprotocol/codex-acp")
    rig.send("go")
    rig.feed({"bridge": 1, "call": {"started": True}})
    call = {"toolCallId": "e", "kind": "execute", "title": "MCP tool call approval"}
    call["rawInput"] = {"serverName": server, "description": "Allow it?"}
    params = {"sessionId": "s1", "toolCall": call, "options": OPTIONS}
    params["_meta"] = {"is_mcp_tool_approval": True}
    rig.feed({"id": 0, "method": "session/request_permission", "params": params})

    assert len(rig.answers()) == answers
    offered = [[each.id for each in asked.options] for asked in rig.bodies(Approval)]
    assert offered == [["accept", "decline", "cancel"]] * (1 - answers)


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        ({"result": {"stopReason": "out_of_credit"}}, "'out_of_credit'"),
        ({"result": {"stopReason": "refusal"}}, "refused"),
        ({"error": {"code": -32603, "message": "Oops", "data": "no disk"}}, "Oops: no disk"),
        ({"error": {"code": -32603, "message": "Oops", "data": {"why": "no disk"}}}, "no disk"),
        ({"error": {"code": -32000, "message": "No key"}}, "No key. Log in"),
    ],
)
def test_whatever_reason_ends_a_turn_is_kept(rig, reply, words):
    rig.create().send("go")
    rig.feed({"id": rig.calls("session/prompt")[0]["id"]} | reply)
    assert (rig.turns()[0].outcome, words in rig.turns()[0].error.message) == ("failure", True)


def test_a_retry_that_codex_acp_tells_of_is_shown(rig):
    rig.create().send("go")
    error = {"message": "Reconnecting 1/5", "additionalDetails": "cut off", "willRetry": True}
    rig.update("session_info_update", _meta={"codex": {"error": error}})
    assert [each.text for each in rig.notes("provider-retry")] == ["Reconnecting 1/5 cut off"]


def test_of_a_flood_of_output_the_start_and_the_end_are_kept():
    draft, piece = {}, "x" * (tools.MAX_PRINTED_CHARS // 2)
    for each in ("first", piece, piece, piece, "last"):
        tools.take_printed(draft, each)

    start, gap, end = tools.output_of(draft).split("\n")
    assert (start[:5], end[-4:], len(start + end)) == ("first", "last", tools.MAX_PRINTED_CHARS)
    assert gap == f"[{len(piece) + 9:,} characters are left out]"


def test_a_link_that_the_first_release_wrote_goes_on_in_the_middle_of_a_turn():
    offer = {"loads": True, "compacts": True, "counts_each_prompt": True, "asks_early": True}
    link = {"run_id": "r", "cwd": "/repo", "ready": True, "id": "s1", "turn_id": "t", "agent": "a"}
    link |= {"calls_made": 3, "calls": {"3": {"kind": "prompt"}}, "offer": offer}
    link["prompt"] = {"attempt_id": "m", "mark": "0 x", "proved": True}
    draft = {"toolCallId": "c", "sessionUpdate": "tool_call", "status": "pending", "kind": "other"}
    link["drafts"] = {"c": draft | {"title": "host_get_goal", "firstTitle": "host_get_goal"}}
    update = {"sessionUpdate": "tool_call_update", "toolCallId": "c", "status": "completed"}
    frames = [
        {"method": "session/update", "params": {"sessionId": "s1", "update": update}},
        {"id": 3, "result": {"stopReason": "end_turn", "usage": {"inputTokens": 5}}},
    ]

    lines = [json.dumps(each).encode() for each in frames]
    step = CODEC.step(json.dumps(link).encode(), lines, AROUND)
    _, ended, charged, counted, finished = step.observations

    assert (ended.body.name, ended.body.state) == ("host/get_goal", "completed")
    assert (counted.added.total_tokens, finished.status) == (5, "completed")
    assert charged.charge.tokens.input == 5


@given(st.lists(st.tuples(st.sampled_from("aab"), st.text('x"\\}\n😀') | st.none()), max_size=8))
def test_joining_chunks_changes_no_text_and_takes_in_nothing_else(chunks):
    def line(message_id, text):
        update = {"sessionUpdate": "agent_message_chunk", "messageId": message_id}
        update["content"] = {"type": "text", "text": text or ""}
        frame = json.dumps({"params": {"update": update}}).encode()
        return frame if text is not None else frame.replace(b'""}', b'"\\q"}')

    def read(lines):
        for each in lines:
            if b'"\\q"' in each:
                yield ("broken", "")
            else:
                update = json.loads(each)["params"]["update"]
                yield (update["messageId"], update["content"]["text"])

    lines, expected = [line(*each) for each in chunks], []
    for name, run in itertools.groupby(read(lines), lambda each: each[0]):
        texts = [text for _, text in run]
        expected += [(name, "")] * len(texts) if name == "broken" else [(name, "".join(texts))]
    assert list(read(joined(lines))) == expected


def test_junk_in_the_agents_own_fields_breaks_no_step(rig):
    def spoilt(value):
        yield from (None, 7, "x", [], [None], {}, {"type": 1})
        for key in value if isinstance(value, dict) else ():
            yield from (value | {key: each} for each in spoilt(value[key]))

    meta = {"terminal_output": {"data": "a"}, "terminal_exit": {"exit_code": 1}}
    meta |= {"claudeCode": {"toolName": "mcp__a__b"}, "usage": {"inputTokens": 1}}
    call = {
        "toolCallId": "c",
        "status": "failed",
        "_meta": meta,
        "rawOutput": {"error": {"message": "a"}},
    }
    status = {"codex": {"error": {"message": "a"}, "threadStatus": {"type": "systemError"}}}
    updates = {
        "tool_call": call,
        "subagent_update": {"sessionId": "k", "title": "a", "state": {"state": "running"}},
        "notice": {"title": "a", "description": "b", "severity": "error"},
        "session_info_update": {"_meta": status},
        "current_mode_update": {"currentModeId": "auto"},
    }
    open_as(rig, "@agentclientprotocol/claude-agent-acp", "default")
    for quota in spoilt({"quota": {"model_usage": [{"token_count": {"inputTokens": 1}}]}}):
        rig.send("go")
        rig.end(_meta=quota)
    rig.send("go")
    for kind, fields in updates.items():
        for junk in (each for each in spoilt(fields) if isinstance(each, dict)):
            rig.update(kind, **junk)
    rig.end()

    assert "running" not in [turn.state for turn in rig.turns()]
