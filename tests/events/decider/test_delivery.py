"""Starting, steering, waiting, and what counts as proof."""

import pytest

from moorage.events.decider.delivery import rules as delivery
from moorage.events.decider.delivery.types import Send
from moorage.events.decider.lifecycle.types import Create, HostStarted
from moorage.events.model import observations as seen
from moorage.events.model import refusals
from moorage.events.model.conversation import Capabilities, Choice, CodexHandle
from moorage.events.model.items import TextBlock
from moorage.events.model.settings import Settings
from tests.support.rig import identity

CRASH = b'x{"status":-9,"stderr":"boom hunter2-hunter2"}\n'


def ids_sent(rig, method="turn/start"):
    return [call["params"]["clientUserMessageId"] for call in rig.calls(method)]


def test_a_message_is_stored_before_the_agent_hears_and_answered_only_on_proof(rig):
    rig.create()
    sent = rig.steps.command(Send(rig.operation(), (TextBlock("go"),)), rig.now)
    assert (rig.said("user"), rig.dispatch(sent), rig.calls("turn/start")) == (
        ["go"],
        ["pending"],
        [],
    )

    rig.apply(HostStarted())
    assert (ids_sent(rig), rig.result(sent)) == ([sent.operation_id], None)

    rig.begin()
    assert rig.result(sent).submission.provider_item_id == "codex:th1:t1:0"
    assert (rig.items()[0].item_id, rig.items()[0].turn_id) == (f"host:{sent.operation_id}", "t1")
    assert rig.said("user") == ["go"]


def test_all_that_waits_goes_as_one_turn_under_the_first_id(rig):
    rig.create().run()
    first, second = rig.send("one", queue=True), rig.send("two", queue=True)
    assert rig.result(first).submission.dispatch_state == "pending"

    rig.end()
    rig.begin("t2")

    assert (rig.texts_sent("turn/start")[1], ids_sent(rig)[1]) == (
        ["one", "two"],
        first.operation_id,
    )
    assert {rig.submission(each).provider_item_id for each in (first, second)} == {"codex:th1:t2:0"}


def test_more_than_the_agent_takes_at_once_goes_in_several_turns(rig):
    rig.create().run()
    for letter in "abc":
        rig.send(letter * 250_000, queue=True)
    rig.end()
    assert [text[0] for text in rig.texts_sent("turn/start")[1]] == ["a", "b"]


def test_the_queue_has_a_limit(rig, monkeypatch):
    monkeypatch.setattr(delivery, "MAX_UNDELIVERED", 2)
    rig.create().run()
    replies = [rig.send("more", queue=True) for _ in range(3)]
    assert replies[-1].code == refusals.CAPACITY


def test_no_second_turn_starts_while_a_start_is_unanswered(rig):
    rig.create().send("one")
    rig.send("two")
    rig.reply("turn/start", {"turn": {"id": "promised"}})
    assert (len(rig.calls("turn/start")), rig.turns()[0].turn_id) == (1, "promised")

    rig.notify("turn/started", turn={"id": "real"})

    assert [turn.turn_id for turn in rig.turns()] == ["real"]
    assert rig.items()[0].turn_id == "real"
    assert rig.calls("turn/steer")[0]["params"]["expectedTurnId"] == "real"


def test_a_steer_is_pending_until_its_echo(rig):
    rig.create().run()
    rig.say("m1", "working")
    queued, steer = rig.send("queued", queue=True), rig.send("steer")
    rig.reply("turn/steer", {"turnId": "t1"})
    assert rig.result(steer).submission.dispatch_state == "pending"

    rig.echo(steer.operation_id)

    assert rig.submission(steer).provider_item_id == "codex:th1:t1:2"
    assert (rig.texts_sent("turn/steer"), rig.dispatch(queued)) == ([["steer"]], ["pending"])
    assert rig.calls("turn/interrupt") == []


@pytest.mark.parametrize("in_history", [True, False])
def test_a_steer_without_an_echo_goes_again_only_if_the_history_lacks_it(rig, in_history):
    rig.create().run()
    steer = rig.send("steer")
    rig.reply("turn/steer", {"turnId": "t1"})
    rig.end()
    assert len(rig.calls("turn/start")) == 1

    rig.history(*([steer.operation_id] if in_history else []))

    assert rig.dispatch(steer) == ["accepted" if in_history else "pending"]
    assert ids_sent(rig)[1:] == ([] if in_history else [steer.operation_id])


def test_waiting_input_survives_a_cancel_and_a_restart(rig):
    rig.create().run()
    rig.send("next", queue=True)
    rig.cancel()
    rig.restart_host()
    rig.end(status="interrupted")
    assert rig.texts_sent("turn/start") == [["go"], ["next"]]


def test_input_waits_if_the_agent_cannot_steer(rig):
    rig.do(Create(rig.operation(None), identity()))
    rig.observe(
        seen.Ready(CodexHandle("th1"), (), Choice("big"), Capabilities(steer=False)),
        seen.TurnBegan("t1"),
    )
    assert rig.result(rig.send("go")).submission.dispatch_state == "pending"
    assert rig.calls("turn/steer") == []


def test_a_turn_that_cannot_be_steered_is_not_tried_again(rig):
    rig.create().run()
    first = rig.send("one")
    rig.refuse("turn/steer", "cannot steer a review turn")
    second = rig.send("two")
    assert (len(rig.calls("turn/steer")), rig.dispatch(first, second)) == (1, ["pending"] * 2)
    rig.end()
    assert rig.texts_sent("turn/start")[1] == ["one", "two"]


def test_a_steer_into_a_turn_that_has_changed_follows_it(rig):
    rig.create().run()
    rig.send("steer")
    rig.refuse("turn/steer", "expected active turn id `t1` but found `t2`")
    rig.reply("thread/read", {"thread": {"status": {"type": "active"}}})
    rig.reply("thread/turns/list", {"data": [{"id": "t2", "status": "inProgress"}]})
    assert [call["params"]["expectedTurnId"] for call in rig.calls("turn/steer")] == ["t1", "t2"]
    assert [turn.state for turn in rig.turns()] == ["completed", "running"]


def test_a_steer_into_a_turn_whose_end_was_missed_starts_a_new_one(rig):
    rig.create().run()
    rig.send("steer")
    rig.refuse("turn/steer", "no active turn to steer")
    rig.reply("thread/read", {"thread": {"status": "idle"}})
    rig.reply("thread/turns/list", {"data": [{"id": "t1", "status": "interrupted"}]})
    assert (rig.turns()[0].outcome, rig.texts_sent("turn/start")[1]) == ("cancellation", ["steer"])


def test_a_definite_refusal_rejects_with_the_agents_reason(rig):
    sent = rig.create().send("go")
    rig.refuse("turn/start", "too long")
    submission = rig.result(sent).submission
    assert (submission.dispatch_state, submission.reason, rig.turns()) == (
        "rejected",
        "too long",
        [],
    )


def test_a_busy_agent_is_tried_again_with_back_off_but_not_for_good(rig):
    sent, factors = rig.create().send("go"), []
    while rig.dispatch(sent) == ["pending"]:
        rig.refuse("turn/start", "queue full", code=-32001)
        for timer in (timer for timer in rig.timers() if timer.kind == "retry"):
            factors.append(timer.factor)
            rig.fire("retry")
    assert (factors, rig.dispatch(sent)) == ([1, 2, 4, 8, 16, 32, 64, 128], ["rejected"])


def test_a_timeout_is_unknown_until_an_echo_however_late(rig):
    sent = rig.create().send("go")
    rig.fire("request")
    assert rig.result(sent).submission.dispatch_state == "unknown"
    rig.echo("someone-else")
    assert rig.dispatch(sent) == ["unknown"]

    rig.echo(sent.operation_id)

    assert (rig.dispatch(sent), len(rig.calls("turn/start"))) == (["accepted"], 1)


@pytest.mark.parametrize("in_history", [True, False])
def test_input_handed_to_a_lost_child_is_settled_from_the_history(rig, in_history):
    handed, never_handed = rig.create().send("same"), rig.send("same", queue=True)
    rig.observe(seen.Gone("lost", seen=False))
    assert rig.dispatch(handed, never_handed) == ["unknown", "pending"]
    rig.fire("retry")
    rig.open()

    rig.history(*([handed.operation_id] if in_history else []))

    assert rig.submission(handed).recovered
    assert rig.dispatch(handed, never_handed) == [
        "accepted" if in_history else "pending",
        "pending",
    ]
    assert ids_sent(rig)[1] == (never_handed if in_history else handed).operation_id


def accept_and_die(rig, text="go"):
    sent = rig.send(text)
    rig.reply("turn/start", {"turn": {"id": "t1"}})
    assert rig.dispatch(sent) == ["accepted"]
    rig.spool(CRASH)
    rig.fire("retry")
    rig.open()
    return sent


@pytest.mark.parametrize("in_history", [True, False])
def test_a_message_accepted_just_before_a_death_goes_again_if_it_was_not_saved(rig, in_history):
    sent = accept_and_die(rig.create())

    rig.history(*([sent.operation_id] if in_history else []))

    assert rig.dispatch(sent) == ["accepted" if in_history else "pending"]
    assert ids_sent(rig) == [sent.operation_id] * (1 if in_history else 2)


def test_such_a_message_is_unknown_if_the_history_cannot_be_read(rig):
    sent = accept_and_die(rig.create())
    rig.refuse("thread/items/list", "not for legacy threads", code=-32601)
    assert (rig.dispatch(sent), len(rig.calls("turn/start"))) == (["unknown"], 1)


@pytest.mark.parametrize("then", ["death", "text, and a lost keeper"])
def test_an_echo_shows_that_a_message_is_saved_and_costs_no_commit(rig, then):
    sent = rig.create().send("go")
    rig.reply("turn/start", {"turn": {"id": "t1"}})
    rig.notify("turn/started", turn={"id": "t1"})
    commits = len(rig.commits)

    item = {"type": "userMessage", "id": "u1", "clientId": sent.operation_id}
    for method in ("item/started", "item/completed"):
        rig.notify(method, item=item, turnId="t1")

    assert len(rig.commits) == commits
    if then == "death":
        rig.spool(CRASH)
    else:
        rig.stream("m1", "so far ")
        rig.observe(seen.Gone("lost", seen=False))
    assert (rig.dispatch(sent), rig.state.delivery.messages) == (["accepted"], ())


def test_with_an_unreadable_history_input_stays_unknown_and_is_listed(rig):
    sent = rig.create().send("go")
    rig.spool(CRASH)
    rig.fire("retry")
    rig.open()
    rig.refuse("thread/items/list", "not for legacy threads", code=-32601)

    takeover = rig.ensure()
    rig.spool(CRASH)
    rig.open()

    assert rig.result(takeover)["unconfirmedClientMessageIds"] == [sent.operation_id]
    assert (rig.dispatch(sent), len(rig.calls("turn/start"))) == (["unknown"], 1)


def test_every_page_of_the_history_is_read_before_a_message_counts_as_absent(rig):
    sent = rig.create().send("go")
    rig.spool(CRASH)
    rig.fire("retry")
    rig.open()
    earlier = {"turnId": "t1", "item": {"type": "agentMessage"}}
    rig.reply("thread/items/list", {"data": [earlier], "nextCursor": "more"})
    rig.history(sent.operation_id)
    assert rig.submission(sent).provider_item_id == "codex:th1:t1:1"


def test_children_that_keep_dying_get_back_off_and_then_the_input_is_rejected(rig):
    rig.create().spool(CRASH)
    sent, factors = rig.send("go"), []
    while timers := rig.timers():
        factors.append(timers[0].factor)
        rig.fire("retry")
        rig.spool(CRASH)

    assert (factors, rig.state.process.fence) == ([1, 2, 4, 8], 5)
    reason = rig.result(sent).submission.reason
    assert ("signal 9" in reason, "boom [REDACTED]" in reason) == (True, True)
    rig.send("again")
    assert rig.state.process.phase == "starting"


def test_the_launch_context_is_owed_until_input_that_carries_it_is_accepted(rig):
    rig.create(Settings(launch_context="background")).send("refused")
    rig.refuse("turn/start", "no")
    rig.run("accepted")
    rig.end(status="failed")
    rig.send("later")

    assert [len(texts) for texts in rig.texts_sent("turn/start")] == [2, 2, 1]
    assert rig.said("user") == ["refused", "accepted", "later"]
