"""ACP agents that differ from the one real one, and deaths at exact moments."""

import itertools
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from moorage.actors.providers.acp.joining import joined
from moorage.events import inputs
from moorage.events.shapes import Approval, ImageBlock, Message, OpaqueHandle, ToolCall
from tests.support.other_rigs import UNCONFINED, AcpRig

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
    can = rig.create().state.record.capabilities
    assert (can.steer, can.compact, can.images, can.resume, rig.timers()) == (*[False] * 4, [])
    assert "cannot compact" in rig.reset("compact").message
    assert "no images" in rig.do(inputs.Send(rig.operation(), (ImageBlock("/a.png"),))).message

    rig.update("available_commands_update", availableCommands=[{"name": "compact"}])
    assert rig.state.record.capabilities.compact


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
        assert rig.calls("session/new")[0]["params"]["systemPrompt"]["content"] == "Be brief."
    else:
        assert "takes no instructions" in rig.state.child.error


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


def test_running_totals_count_each_token_once(rig):
    rig.create()
    for total in (100, 250):
        rig.send("go")
        rig.end(usage={"inputTokens": total, "cachedReadTokens": 50, "totalTokens": total})
    assert [turn.usage.total_tokens for turn in rig.turns()] == [100, 150]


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
