"""How turns begin and end, what their answer is, and what the session says it is doing."""

import pytest

from moorage.events.decider.agent_process.types import Observed
from moorage.events.decider.lifecycle.types import HostReturned, HostStarted, SetOption
from moorage.events.decider.turns import rules as turns
from moorage.events.decider.turns.rules import MAX_UNBROKEN_CHARS
from moorage.events.model import observations as seen
from moorage.events.model import refusals
from moorage.events.model.items import Approval, Message, Question, Status, ToolCall
from moorage.events.projections import summary
from tests.support.rig import command_item

EXIT = b'x{"status":1,"stderr":"panic"}\n'


def activity(rig, silent=False):
    return summary.activity(rig.state, agent_answers=True, silent_too_long=silent)


def ask_question(rig, **more):
    question = {"id": "q", "question": "Which?", "options": [{"label": "A"}]} | more
    rig.feed({"id": 5, "method": "item/tool/requestUserInput", "params": {"questions": [question]}})


def test_a_turn_has_one_item_which_is_revised_in_place(rig):
    rig.create().run()
    (before,) = rig.items(Status)
    rig.now += 5000
    rig.end()
    rig.end()
    rig.notify("turn/started", turn={"id": "t1"})

    (after,) = rig.items(Status)
    assert (after.sequence, after.observed_at, after.revision) == (
        before.sequence,
        before.observed_at,
        2,
    )
    turn = after.body.turn_lifecycle
    assert (turn.started_at, turn.completed_at) == (before.observed_at, rig.now - 2)


@pytest.mark.parametrize(
    ("status", "cancelled", "expected"),
    [
        ("completed", False, ("completed", "success")),
        ("completed", True, ("completed", "success")),
        ("failed", False, ("interrupted", "failure")),
        ("interrupted", False, ("interrupted", "cancellation")),
        (None, False, ("completed", "success")),
        (None, True, ("interrupted", "cancellation")),
    ],
)
def test_how_a_turn_ends(rig, status, cancelled, expected):
    rig.create().run()
    rig.say("m1", "text")
    if cancelled:
        rig.cancel()
    rig.end(status=status)
    (turn,) = rig.turns()
    assert (turn.state, turn.outcome) == expected
    assert (turn.final is not None, turn.error is not None) == (
        turn.state == "completed",
        status == "failed",
    )
    assert rig.said() == ["text"]


def test_the_answer_is_the_trailing_run_of_messages_that_are_not_commentary(rig):
    rig.create().run()
    rig.say("m1", "before the tool")
    rig.notify("item/started", item=command_item())
    rig.say("m2", "before thinking")
    rig.notify("item/completed", item={"type": "reasoning", "id": "r", "summary": ["hm"]})
    rig.say("m3", "one")
    rig.stream("m4", "an aside")
    rig.say("m4", "an aside", phase="commentary")
    rig.notify("item/completed", item=command_item(status="completed"))
    rig.stream("m5", "two")
    rig.end()
    final = rig.turns()[0].final
    assert (final.text, final.item_ids) == ("one\n\ntwo", ("codex:th1:t1:3", "codex:th1:t1:5"))


def test_an_empty_completion_ends_the_turn_with_no_answer(rig):
    rig.create().run()
    rig.notify("item/started", item={"type": "agentMessage", "id": "m1", "text": ""})
    rig.say("m1", "")
    rig.end()
    assert (rig.turns()[0].state, rig.turns()[0].final, rig.said()) == ("completed", None, [])


def test_a_dead_child_fails_what_was_open_and_leaves_what_was_settled(rig):
    rig.create().run()
    rig.ask_approval(0, "c1")
    rig.respond("accept")
    rig.ask_approval(1, "c2")
    cursor = rig.pages(lambda pages: pages.tail().live_cursor)

    rig.spool(EXIT)

    assert [call.state for call in rig.bodies(ToolCall)] == ["failed", "failed"]
    resolutions = [each.resolution for each in rig.bodies(Approval)]
    assert [(r.state, r.selected_option_id) for r in resolutions] == [
        ("resolved", "accept"),
        ("cancelled", None),
    ]
    assert "status 1. Its last output: panic" in rig.turns()[0].error.message
    assert len(rig.pages(lambda pages: pages.after(cursor, 3).items)) == 3
    assert Status not in [type(item.body) for item in rig.pages(lambda p: p.after(cursor, 3).items)]


def test_late_events_of_a_replaced_child_are_dropped(rig):
    rig.create().ensure()
    rig.spool(EXIT)
    rig.open()
    rig.apply(Observed(1, 0, (seen.TurnBegan("stale"),)))
    assert (rig.state.process.fence, rig.turns()) == (2, [])


def test_a_takeover_that_a_crash_left_in_doubt_is_replayed_as_unknown(rig):
    takeover = rig.create().ensure()
    command = rig.commits[-1].commit.input
    rig.spool(EXIT)
    rig.restart_host()
    rig.observe(seen.Gone("lost", seen=False))
    rig.commits.clear()

    again = rig.do(command)

    assert (again.replayed, again.operation_id) == (True, takeover.operation_id)
    assert rig.result(again).code == refusals.OPERATION_UNKNOWN


def test_cancel_notes_once_keeps_later_output_and_ignores_other_turns(rig):
    rig.create().run()
    assert rig.cancel("t0") == {"turnId": "t0", "cancelled": False}
    assert (rig.calls("turn/interrupt"), rig.notes("cancel")) == ([], [])

    assert [rig.cancel()["cancelled"] for _ in range(2)] == [True, True]
    rig.stream("m1", "last words")
    rig.end(status="interrupted")

    assert [call["params"] for call in rig.calls("turn/interrupt")] == [
        {"threadId": "th1", "turnId": "t1"}
    ]
    assert (len(rig.notes("cancel")), rig.said()) == (1, ["last words"])


def test_an_item_in_flight_opens_a_turn_that_a_real_start_adopts(rig):
    rig.create().stream("m1", "out of nowhere")
    assert (activity(rig).state, rig.turns()[0].turn_id[:5]) == ("busy", "host:")

    rig.notify("turn/started", turn={"id": "t1"})
    rig.end()

    assert [(turn.turn_id, turn.final.text) for turn in rig.turns()] == [("t1", "out of nowhere")]
    assert {item.turn_id for item in rig.items()} == {"t1"}


def test_an_idle_status_closes_a_turn_that_was_only_inferred(rig):
    rig.create().notify("item/started", item=command_item())
    rig.send("go", queue=True)
    rig.notify("thread/status/changed", status={"type": "idle"})
    assert (rig.turns()[0].state, len(rig.calls("turn/start"))) == ("completed", 1)


def test_a_turn_that_was_promised_and_never_began_blocks_nothing_for_good(rig):
    rig.create().send("one")
    rig.reply("turn/start", {"turn": {"id": "t1"}})
    rig.send("two", queue=True)
    rig.fire("request")
    rig.reply("thread/read", {"thread": {"status": {"type": "idle"}}})
    rig.reply("thread/turns/list", {"data": []})
    assert rig.texts_sent("turn/start") == [["one"], ["two"]]


def test_a_late_item_revises_its_record_and_opens_nothing(rig):
    rig.create().run()
    rig.notify("item/started", item=command_item(), turnId="t1")
    rig.end()
    assert (rig.bodies(ToolCall)[0].state, activity(rig).has_live_work) == ("failed", True)
    assert rig.timers() == []

    rig.notify("item/commandExecution/outputDelta", itemId="c1", delta="late\n", turnId="t1")
    rig.notify("item/completed", item=command_item(status="completed"), turnId="t1")

    (call,) = rig.bodies(ToolCall)
    assert (call.state, call.output.head, len(rig.turns())) == ("completed", "late\n", 1)
    assert (activity(rig).state, activity(rig).has_live_work) == ("idle", False)


def test_an_item_that_arrives_complete_with_no_turn_is_still_recorded(rig):
    rig.create().say("m1", "hello")
    assert (rig.said(), rig.turns()) == (["hello"], [])


def test_asking_the_agent_adopts_a_missed_turn_but_a_stale_idle_ends_none(rig):
    stale = turns.read_status(rig.create().state, "read")
    running = seen.TurnFinished("t9", None)
    rig.observe(seen.StatusRead("read", stale.about, True, (), running))
    rig.observe(seen.StatusRead("read", stale.about, False))
    assert [(turn.turn_id, turn.state) for turn in rig.turns()] == [("t9", "running")]


def test_a_prompt_or_the_agents_own_flag_blocks(rig):
    rig.create().run()
    ask_question(rig)
    assert (activity(rig).reason, activity(rig, silent=True).stalled) == ("question", False)
    rig.respond("A", kind="question")
    assert activity(rig).state == "busy"
    rig.notify(
        "thread/status/changed", status={"type": "active", "activeFlags": ["waitingOnApproval"]}
    )
    assert (activity(rig).state, activity(rig).reason) == ("blocked", "permissionRequest")


def test_a_sub_agent_may_ask_but_moves_neither_turn_nor_context(rig):
    rig.create().run()
    other = {"threadId": "sub", "turnId": "s1"}
    rig.notify("turn/started", turn={"id": "s1"}, **other)
    rig.stream("m1", "not ours", **other)
    rig.notify("item/completed", item={"type": "contextCompaction", "id": "k"}, **other)
    rig.notify("item/started", item=command_item(), **other)
    rig.feed(
        {
            "id": 0,
            "method": "item/commandExecution/requestApproval",
            "params": {"itemId": "c1"} | other,
        }
    )
    rig.notify("turn/completed", turn={"id": "s1"}, **other)
    assert ([turn.state for turn in rig.turns()], rig.said(), rig.notes("context-reset")) == (
        ["running"],
        [],
        [],
    )

    rig.end()
    rig.respond("accept")

    assert rig.answers() == [{"id": 0, "result": {"decision": "accept"}}]


def test_an_approval_follows_all_that_led_up_to_it(rig):
    rig.create().run()
    rig.feed(
        {"method": "item/reasoning/summaryTextDelta", "params": {"itemId": "r", "delta": "think"}},
        {"method": "item/agentMessage/delta", "params": {"itemId": "m", "delta": "say"}},
        {"method": "item/started", "params": {"item": command_item()}},
        {"id": 0, "method": "item/commandExecution/requestApproval", "params": {"itemId": "c1"}},
    )
    thought, said, call, approval = rig.items()[2:]
    assert [thought.body.text, said.body.text] == ["think", "say"]
    assert (approval.body.detail, approval.body.tool_item_id) == ("make test", call.item_id)
    assert [option.id for option in approval.body.options] == [
        "accept",
        "acceptForSession",
        "decline",
        "cancel",
    ]


def test_answers_are_refused_in_order_and_sent_once(rig):
    rig.create().run()
    rig.ask_approval()
    item = rig.items(Approval)[0].item_id
    assert rig.respond("bad", "host:nothing", revision=9).code == refusals.INVALID
    assert rig.respond("bad", rig.items(Message)[0].item_id).code == refusals.INVALID
    assert rig.respond("bad", kind="question", revision=9).code == refusals.INVALID
    stale = rig.respond("bad", revision=9)
    assert (stale.code, stale.current_revision) == (refusals.STALE_REVISION, 1)
    assert rig.respond("bad").code == refusals.INVALID

    assert rig.result(rig.respond("accept"))["revision"] == rig.items(Approval)[0].revision == 2
    rig.restart_host()

    late = rig.respond("bad", item, revision=9)
    assert (late.code, late.resolution.selected_option_id) == (refusals.ALREADY_RESOLVED, "accept")
    assert rig.respond("bad", item, kind="question").code == refusals.INVALID
    assert rig.answers() == [{"id": 0, "result": {"decision": "accept"}}]


@pytest.mark.parametrize(
    ("free_text", "answer", "taken"),
    [
        (False, "other", False),
        (True, "é" * 8192, True),
        (True, "é" * 8192 + "x", False),
        (True, " ", False),
    ],
    ids=["not offered", "at the limit", "too long", "blank"],
)
def test_free_text_is_taken_only_where_offered_and_up_to_its_limit(rig, free_text, answer, taken):
    rig.create().run()
    ask_question(rig, isOther=free_text)
    rig.respond(answer, kind="question")
    assert (rig.bodies(Question)[0].resolution.state == "resolved") == taken


def test_a_request_that_the_agent_withdraws_is_cancelled(rig):
    rig.create().run()
    rig.ask_approval()
    rig.notify("serverRequest/resolved", requestId=0)
    assert rig.bodies(Approval)[0].resolution.state == "cancelled"


def test_a_model_change_drops_an_effort_that_the_new_model_lacks(rig):
    rig.create().do(SetOption(rig.operation(), "effort", "low"))
    rig.do(SetOption(rig.operation(), "model", "small"))
    assert rig.do(SetOption(rig.operation(), "effort", "low")).code == refusals.INVALID
    rig.send("go")
    params = rig.calls("turn/start")[0]["params"]
    assert (params["model"], "effort" in params) == ("small", False)


def test_a_restart_of_the_host_is_recorded_and_does_not_put_off_unloading(rig):
    rig.create()
    (before,) = rig.timers()
    rig.now += 60_000

    rig.apply(HostStarted("crash"))

    assert rig.commits[-1].commit.events == (HostReturned("crash"),)
    assert [(each.kind, each.since_ms) for each in rig.timers()] == [("unload", before.since_ms)]


def test_a_flood_of_text_stops_its_turn_by_name_and_a_tool_call_starts_the_count_anew(rig):
    piece = "x" * (MAX_UNBROKEN_CHARS // 2)
    rig.create().run()
    for own_id in ("m1", "m2"):
        rig.stream(own_id, piece)
    rig.work()
    rig.stream("m3", piece)
    rig.say("m4", piece)
    assert rig.calls("turn/interrupt") == []
    for _ in range(3):
        rig.stream("m5", "!")
    assert len(rig.calls("turn/interrupt")) == 1
    rig.end(status="interrupted")

    (turn,) = rig.pages(lambda pages: [pages.journal.item(rig.state.turns.latest_item_id)])
    ended = turn.body.turn_lifecycle
    assert (ended.outcome, ended.error.code) == ("failure", "outputLimit")
    page = rig.pages(lambda pages: pages.tail(200))
    assert ([each.body.text for each in page.items], page.has_older) == ([piece, piece, "!"], True)
    first = rig.pages(lambda pages: pages.after(pages.cursor(0), 200))
    assert ([each.body.text for each in first.items][-2:], first.has_newer) == ([piece] * 2, True)
