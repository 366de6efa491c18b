"""Compact and clear, token figures, and insights."""

import pytest

from moorage.events.model import refusals
from moorage.events.model.items import ToolCall, ToolSummary
from moorage.events.model.usage import ContextUse
from moorage.events.projections import insights
from moorage.storage import queries
from tests.support.rig import command_item

COMPACTION = {"type": "contextCompaction", "id": "k1"}


def triggers(rig):
    return [note.context_reset.trigger for note in rig.notes("context-reset")]


def report(rig, total, last=100, window=1000):
    usage = {"total": {"inputTokens": total}, "last": {"totalTokens": last}}
    rig.notify("thread/tokenUsage/updated", tokenUsage=usage | {"modelContextWindow": window})


@pytest.mark.parametrize("command", ["compact", "clear"])
def test_a_command_is_refused_if_the_turn_will_not_end(rig, command):
    rig.create().run()
    frames = len(rig.written)
    asked = rig.reset(command)
    rig.fire("request")
    assert [frame["method"] for frame in rig.written[frames:]] == ["turn/interrupt"]
    assert rig.result(asked).code == refusals.CONFLICT


def test_input_waits_during_a_compaction(rig):
    asked = rig.create().reset("compact")
    rig.notify("turn/started", turn={"id": "k"})
    sent = rig.send("go")
    assert (rig.result(sent).submission.dispatch_state, rig.result(asked)) == ("pending", None)
    assert rig.reset("clear").code == refusals.CONFLICT

    rig.notify("item/completed", item=COMPACTION)
    rig.end("k")

    assert rig.result(asked) == {"command": "compact", "state": "completed"}
    assert (rig.calls("turn/steer"), rig.texts_sent("turn/start")) == ([], [["go"]])


@pytest.mark.parametrize(
    "mishap",
    [
        lambda rig: rig.fire("compact"),
        lambda rig: rig.refuse("thread/compact/start", "no"),
        lambda rig: (rig.notify("turn/started", turn={"id": "k"}), rig.end("k", "failed")),
    ],
    ids=["timeout", "refusal", "failed turn"],
)
def test_a_compaction_that_goes_wrong_is_unknown_and_input_flows_again(rig, mishap):
    asked = rig.create().reset("compact")
    rig.send("go")
    mishap(rig)
    assert (rig.result(asked)["state"], bool(rig.result(asked)["error"])) == ("unknown", True)
    assert rig.texts_sent("turn/start") == [["go"]]


def test_a_compaction_confirmed_after_its_timeout_is_still_manual(rig):
    rig.create().reset("compact")
    rig.fire("compact")
    rig.notify("item/completed", item=COMPACTION)
    assert triggers(rig) == ["manual"]


@pytest.mark.parametrize("order", [1, -1])
def test_an_automatic_compaction_that_is_reported_twice_counts_once(rig, order):
    rig.create().run()
    for own_id in ("k1", "k2"):
        item = {"method": "item/completed", "params": {"item": COMPACTION | {"id": own_id}}}
        rig.feed(*[item, {"method": "thread/compacted", "params": {}}][::order])
    assert triggers(rig) == ["auto", "auto"]


def test_frames_of_a_cleared_conversation_change_nothing(rig):
    rig.create().reset("clear")
    rig.open()
    rig.notify("turn/started", threadId="th1", turn={"id": "old"})
    assert (rig.state.lifecycle.handle.thread_id, rig.turns()) == ("th2", [])


def test_repeated_and_cumulative_reports_add_only_their_increase(rig):
    rig.create().run()
    for total in (100, 100, 250, 100, 250):
        report(rig, total)
    rig.end()
    assert rig.turns()[0].usage.total_tokens == 250

    rig.ensure()
    rig.exit()
    rig.open()
    for total in (100, 130):  # the old child had not saved its last report
        report(rig, total)
    assert rig.state.context.total.total_tokens == 280


def test_context_use_is_the_latest_reading_and_zero_is_none(rig):
    report(rig.create(), 100, last=100)
    report(rig, 300, last=200)
    report(rig, 300, last=0)
    assert rig.state.context.use == ContextUse(200, 1000, "reported")
    report(rig, 400, last=50, window=None)
    assert rig.state.context.use == ContextUse(50, None, "estimated")


@pytest.mark.parametrize(
    ("name", "gathers"),
    [
        ("docs/readFile", True),
        ("x/get-issue", True),
        ("x/HTTPFetch", True),
        ("web_search", True),
        ("search/create_ticket", False),
        ("x/forget", False),
        ("x/target_thread", False),
    ],
)
def test_a_tool_is_classed_by_the_words_of_its_own_name(name, gathers):
    call = ToolCall(name, "c", "mcpToolCall", "mcp", ToolSummary("", ""), None, "completed")
    assert insights.is_gathering(call) == gathers


def test_insights_count_each_finished_call_once_however_long_the_journal(rig):
    rig.create().run()
    for number in range(250):
        rig.notify("item/completed", item={"type": "webSearch", "id": f"s{number}"})
    for _ in range(2):
        rig.notify("item/completed", item=command_item(status="declined"))
    rig.notify("item/started", item=command_item("unfinished"))

    (segment,) = queries.segments(rig.store, rig.session_id)

    assert (segment.tool_calls, segment.tool_errors, segment.context_ratio) == (251, 1, 250 / 251)
