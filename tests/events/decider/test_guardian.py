"""The test plays both the agent under review and the reviewer actor."""

import pytest

from moorage.events.decider.children.types import ChildrenListed
from moorage.events.decider.guardian.types import (
    Assess,
    Briefed,
    Dismissed,
    DismissReviewer,
    OverrideDenial,
    Prepare,
)
from moorage.events.decider.kinds import SESSION
from moorage.events.decider.lifecycle.types import Close
from moorage.events.model import refusals
from moorage.events.model.items import Approval, Message
from moorage.events.model.reviews import MAX_ACTION_BYTES, Brief, Fault, Seen
from moorage.events.projections import summary
from tests.support.guardian_rig import ask, assign, conclude, owed, review, start
from tests.support.rig import command_item

PASSING = Fault("Overloaded.", passing=True)


def last(rig):
    return rig.bodies(Approval)[-1]


def decisions(rig):
    return [each["result"].get("decision") for each in rig.answers()]


def warnings(rig):
    return [note.text for note in rig.notes("guardian-warning")]


def dismiss_all(rig):
    dismissals = owed(rig, DismissReviewer)
    for each in dismissals:
        rig.apply(Dismissed(each.id))
    return [(each.reviewer_id, each.attempt_id) for each in dismissals]


def test_an_approval_under_review_needs_no_person_and_an_allow_covers_it_alone(rig):
    ask(start(rig))
    assert (last(rig).resolution.state, last(rig).review.status) == ("pending", "inProgress")
    assert (summary.waiting(rig.state), rig.answers()) == ((), [])
    assert summary.summarize(rig.state).session.status.active_flags == ()
    assert summary.activity(rig.state, agent_answers=True, silent_too_long=True).state == "busy"
    conclude(rig, assign(rig), "allow")
    assert (last(rig).resolution.resolved_by, last(rig).review.status) == ("guardian", "approved")
    assert (decisions(rig), warnings(rig)) == (["accept"], [])
    ask(rig)
    assert last(rig).review.status == "inProgress"


def test_every_kind_of_approval_is_reviewed_once_but_no_question(rig):
    start(rig)
    change = {"type": "fileChange", "id": "f", "changes": [{"path": "a", "kind": "add"}]}
    rig.notify("item/started", item=change)
    asked = {
        "item/fileChange/requestApproval": {"itemId": "f"},
        "item/commandExecution/requestApproval": {"networkApprovalContext": {"host": "a"}},
        "item/permissions/requestApproval": {"permissions": {"network": {"enabled": True}}},
        "mcpServer/elicitation/request": {"serverName": "s", "message": "May I?"},
        "item/tool/requestUserInput": {"questions": [{"id": "q", "question": "Which?"}]},
    }
    for at, (method, params) in [*enumerate(asked.items())] * 2:
        rig.feed({"id": at, "method": method, "params": params})
    assert len(owed(rig, Prepare)) == 4
    assert [each.body.question for each in summary.waiting(rig.state)] == ["Which?"]


def test_a_person_who_answers_first_aborts_the_review(rig):
    ask(start(rig))
    assignment = assign(rig)
    responded = rig.result(rig.respond("decline", revision=1))
    conclude(rig, assignment, "allow")
    assert (last(rig).review.status, decisions(rig)) == ("aborted", ["decline"])
    assert responded["revision"] == rig.items(Approval)[0].revision
    assert dismiss_all(rig) == [(assignment.reviewer_id, assignment.id)]


def test_the_reason_for_a_denial_goes_ahead_of_it_as_the_hosts_input(rig):
    review(start(rig), "deny", "rm -rf </x>")
    ((told,),) = rig.texts_sent("turn/steer")
    assert all(each in told for each in ('"rm -rf \\u003c/x>"', "Because.", "safer way"))
    assert [each.get("method") for each in rig.written[-2:]] == ["turn/steer", None]
    assert [each.origin for each in rig.bodies(Message)] == [None, "host"]
    assert (decisions(rig), len(warnings(rig)), "Because." in warnings(rig)[0]) == (
        ["decline"],
        1,
        True,
    )
    assert rig.turns()[0].state == "running"


def test_that_reason_never_restarts_an_agent_that_was_stopped(rig):
    review(start(rig), "deny")
    rig.cancel()
    rig.end(status="interrupted")
    rig.history()
    assert (len(rig.calls("turn/start")), rig.state.undelivered) == (1, ())


def test_an_override_lets_exactly_that_action_through_once(rig):
    review(start(rig), "allow", "other")
    review(rig, "deny", "make")
    allowed, denied = (item.item_id for item in rig.items(Approval))

    def override(item_id):
        return rig.result(rig.do(OverrideDenial(rig.operation(client_id="ann"), item_id)))

    assert override(allowed).code == refusals.INVALID
    assert override(denied) == {"itemId": denied}
    assert override(denied).code == refusals.ALREADY_RESOLVED
    assert "overridden" in rig.texts_sent("turn/steer")[-1][0]
    rig.restart_host()
    for command, more in (("make ", {}), ("make", {"cwd": "/"}), *[("make", {"reason": "x"})] * 2):
        ask(rig, command, **more)
    assert [each.resolution.resolved_by for each in rig.bodies(Approval)[2:]] == [
        None,
        None,
        "ann",
        None,
    ]


@pytest.mark.parametrize("headless", [False, True])
@pytest.mark.parametrize("status", ["aborted", "failed", "timedOut"])
def test_with_no_verdict_it_waits_for_a_person_or_if_headless_is_declined(rig, status, headless):
    ask(start(rig, headless=headless), "x" * (MAX_ACTION_BYTES if status == "aborted" else 1))
    if status == "failed":
        conclude(rig, assign(rig), Fault("Logged out.", passing=False))
    elif status == "timedOut":
        assignment = assign(rig)
        rig.fire("review")
        conclude(rig, assignment, "allow")
        assert dismiss_all(rig) == [(assignment.reviewer_id, assignment.id)]
    assert (last(rig).review.status, last(rig).review.assessment) == (status, None)
    assert len(warnings(rig)) == 1
    if headless:
        assert "not a finding that the action is unsafe" in rig.texts_sent("turn/steer")[0][0]
        assert last(rig).resolution.selected_option_id == "decline"
    else:
        (waiting,) = summary.waiting(rig.state)
        assert (rig.answers(), waiting.revision) == ([], rig.items(Approval)[0].revision)
        rig.respond("accept", revision=waiting.revision)
        assert (decisions(rig), last(rig).review.status) == (["accept"], status)


def test_a_required_tool_that_is_too_large_to_review_is_declined(rig):
    rig.create().run()
    link = rig.checkpoint.link
    rig.checkpoint = type(rig.checkpoint)(
        link=type(link)(b'{"required_tools":["s"],' + bytes(link)[1:])
    )
    meta = {"codex_approval_kind": "mcp_tool_call", "tool_params": "x" * MAX_ACTION_BYTES}
    params = {"serverName": "s", "_meta": meta}
    rig.feed({"id": 0, "method": "mcpServer/elicitation/request", "params": params})
    assert (last(rig).review.status, last(rig).resolution.selected_option_id) == (
        "aborted",
        "decline",
    )


def test_a_change_that_is_not_known_whole_is_not_reviewed(rig):
    start(rig).notify("item/started", item=command_item("c"))
    rig.feed({"id": 0, "method": "item/fileChange/requestApproval", "params": {"itemId": "gone"}})
    assert (last(rig).review.status, len(summary.waiting(rig.state))) == ("aborted", 1)


def test_passing_faults_get_three_attempts_under_one_deadline(rig):
    ask(start(rig))
    deadlines, delays = set(), []
    for _ in range(3):
        deadlines |= {timer for timer in rig.timers() if timer.kind == "review"}
        conclude(rig, assign(rig), PASSING)
        delays += [timer.factor for timer in rig.timers() if timer.kind == "millisecond"]
        if last(rig).review.status == "inProgress":
            rig.fire("millisecond")
    assert delays == [pytest.approx(200, rel=0.1), pytest.approx(400, rel=0.1)]
    assert (last(rig).review.status, last(rig).review.attempts, len(deadlines)) == ("failed", 3, 1)
    review(rig, Fault("Slow down.", True, retry_after_ms=5000))
    assert 5000 in [timer.factor for timer in rig.timers()]


@pytest.mark.parametrize("news", ["message", "instructions"])
def test_news_during_an_attempt_voids_an_allow_but_not_a_deny(rig, news):
    ask(start(rig))
    for outcome in ("allow", "deny"):
        assignment = assign(rig)
        if news == "message":
            rig.send("wait", queue=True)
        conclude(rig, assignment, outcome, "other" if news == "instructions" else None)
        assert assignment.after is None
        if outcome == "allow":
            assert rig.answers() == []
            rig.fire("millisecond")
    assert (last(rig).review.status, last(rig).review.attempts) == ("denied", 2)


def test_a_brief_that_was_read_before_a_message_is_read_again(rig):
    ask(start(rig))
    (early,) = owed(rig, Prepare)
    rig.send("wait", queue=True)
    rig.apply(Briefed(early.id, Brief("policy", "codex", Seen())))
    assert (owed(rig, Assess), len(owed(rig, Prepare))) == ([], 1)


@pytest.mark.parametrize("how", ["end", "cancel", "close", "death"])
def test_the_end_of_the_turn_aborts_every_review(rig, how):
    start(rig)
    first, second = (ask(rig) or assign(rig) for _ in range(2))
    close = Close("tester")
    {"end": rig.end, "cancel": rig.cancel, "death": rig.exit}.get(how, lambda: rig.do(close))()
    conclude(rig, first, "allow")
    ends = [(each.review.status, each.resolution.state) for each in rig.bodies(Approval)]
    assert (ends, rig.answers()) == ([("aborted", "cancelled")] * 2, [])
    kept = None if how == "close" else first.id
    assert dismiss_all(rig) == [(first.reviewer_id, kept), (second.reviewer_id, None)]


def test_a_sub_agent_outlasts_the_turn_but_not_an_interrupt(rig):
    ask(start(rig), threadId="helper")
    rig.end()
    assert last(rig).review.status == "inProgress"
    rig.run("again", "t2")
    rig.cancel("t2")
    assert (last(rig).resolution.state, decisions(rig)) == ("cancelled", ["decline"])


@pytest.mark.parametrize("action", ["default", "strict"])
def test_three_denials_in_a_row_stop_the_turn_even_as_it_finishes(rig, action):
    start(rig, circuit_break_action=action)
    for _ in range(3):
        review(rig, "deny")
    ask(rig)
    rig.end()
    *denials, tripped = warnings(rig)
    assert (len(denials), "3 consecutive" in tripped, "3 of the last 3" in tripped) == (
        3,
        True,
        True,
    )
    assert (len(rig.calls("turn/interrupt")), last(rig).resolution.state) == (1, "cancelled")
    rig.restart_host()
    (turn,) = rig.turns()
    assert (turn.turn_id, turn.state, turn.outcome) == ("t1", "interrupted", "cancellation")
    error = turn.error and (turn.error.message, turn.error.code)
    assert error == ((tripped, "tooManyDenials") if action == "strict" else None)


def test_any_other_review_ends_the_run_and_ten_in_fifty_trip_it_too(rig):
    start(rig)
    for result in [
        "deny",
        *["allow"] * 50,
        *["deny", "deny", Fault("No.", False), "deny", "allow"] * 3,
    ]:
        review(rig, result)
    assert rig.calls("turn/interrupt") == []
    review(rig, "deny")
    assert "1 consecutive, and 10 of the last 50" in warnings(rig)[-1]


def test_each_turn_starts_from_zero(rig):
    start(rig)
    for turn_id in ("t2", "t3"):
        for _ in range(2):
            review(rig, "deny")
            rig.echo(rig.calls("turn/steer")[-1]["params"]["clientUserMessageId"])
        rig.end(rig.state.turns.open.id)
        rig.run("again", turn_id)
    assert rig.calls("turn/interrupt") == []


def test_a_busy_reviewer_is_forked_from_what_counted_and_never_merged_back(rig):
    first = review(start(rig), "allow")
    busy, fork = (ask(rig) or assign(rig) for _ in range(2))
    assert (first.reviewer_id == busy.reviewer_id != fork.reviewer_id, first.after) == (True, None)
    assert busy.after.turn_id == fork.after.turn_id == first.id
    conclude(rig, busy, Fault("No.", passing=False))
    conclude(rig, fork, "allow")
    assert dismiss_all(rig) == [(fork.reviewer_id, None)]
    later = review(rig, "allow")
    assert (later.reviewer_id, later.after) == (first.reviewer_id, busy.after)


@pytest.mark.parametrize("why", ["basis", "worn", "full", "clear", "unload"])
def test_the_reviewer_is_replaced(rig, why):
    old = review(start(rig), Fault("No room.", False, spoils=True) if why == "full" else "allow")
    rig.end(status="interrupted")
    if why == "clear":
        rig.reset("clear")
    elif why == "unload":
        rig.fire("unload")
        rig.exit()
    if why in ("clear", "unload"):
        rig.send("again")
        rig.open()
        rig.begin("t2")
    else:
        rig.run("again", "t2")
    brief = {
        "basis": "new" if why == "basis" else "policy",
        "worn": old.reviewer_id * (why == "worn"),
    }
    new, reused = review(rig, "allow", **brief), review(rig, "allow", **brief)
    assert (old.reviewer_id != new.reviewer_id == reused.reviewer_id, new.after) == (True, None)
    assert dismiss_all(rig) == [(old.reviewer_id, None)]


def test_a_reviewer_that_is_replaced_while_busy_is_released_after_its_review(rig):
    ask(start(rig))
    old = assign(rig)
    review(rig, "allow", basis="new")
    assert dismiss_all(rig) == []
    conclude(rig, old, "deny")
    assert dismiss_all(rig) == [(old.reviewer_id, None)]


def test_a_session_is_not_erased_before_its_reviewers_are_released(rig):
    review(start(rig), "allow")
    rig.do(Close("tester", "delete"))
    rig.exit()
    assert (rig.state.exists, SESSION.is_at_rest(rig.state)) == (True, False)
    dismiss_all(rig)
    (listing,) = SESSION.pending(rig.state)
    rig.apply(ChildrenListed(listing.id, ()))
    assert not rig.state.exists


def test_an_override_can_be_taken_back_until_it_is_used(rig):
    review(start(rig), "deny")
    for revoke in (False, True):
        rig.do(OverrideDenial(rig.operation(), rig.items(Approval)[0].item_id, revoke))
    ask(rig)
    assert [each.review.status for each in rig.bodies(Approval)] == ["denied", "inProgress"]
