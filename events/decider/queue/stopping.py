"""Taking a task out of the queue, by hand or for its timeout, and putting it back."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.events.decider.agent_process import rules as agent_process
from moorage.events.decider.approvals.types import PromptSettled
from moorage.events.decider.delivery import rules as delivery
from moorage.events.decider.delivery.types import MessageQueued
from moorage.events.decider.goals import rules as goals
from moorage.events.decider.landing import rules as landing
from moorage.events.decider.lifecycle import rules as lifecycle
from moorage.events.decider.operations import rules as operations
from moorage.events.decider.queue import standing, waiting
from moorage.events.decider.queue.types import CancelTask, RetryTask, Stop, TaskRetried, TaskStopped
from moorage.events.decider.schema import Draft, State
from moorage.events.decider.setup.types import RETRY
from moorage.events.decider.turns import rules as turns
from moorage.events.model import effects, refusals
from moorage.events.model.base import Nothing
from moorage.events.model.items import Resolution
from moorage.events.model.refusals import Refusal
from moorage.events.model.tasks import Standing
from moorage.events.text import money
from moorage.events.text.wording import FROM_HOST, short_id

MAX_UNMET = delivery.MAX_UNDELIVERED
GO_ON = f"{FROM_HOST} Your last turn did not get to its end. See how things stand, and finish it."
_WITHDRAWN = {"cancelled": "The task was cancelled.", "timedOut": "The task ran out of time."}


def _standing(draft: Draft) -> Standing:
    return standing.standing(draft.state, is_gated=bool(draft.gate("idle")))


def cancel(draft: Draft, command: CancelTask) -> Refusal | None:
    outcome = _standing(draft).outcome
    if outcome in ("landed", "ready", "failed"):
        return Refusal(refusals.INVALID, "It has ended already, so there is nothing to cancel.")
    if outcome != "cancelled":
        _stop(draft, "cancelled")
    operations.done(draft, command.operation, Nothing())
    return None


def _stop(draft: Draft, why: Stop) -> None:
    draft.emit(TaskStopped(why))
    delivery.withdraw_waiting(draft, _WITHDRAWN[why])
    goals.hold(draft)
    landing.cancel(draft)
    agent_process.stop_subagents(draft)
    if draft.state.process.phase == "starting":
        agent_process.stop(draft, "cancel")


def keep_stopped(draft: Draft) -> None:
    """A message that was on its way may still open a turn, or come back."""
    if (why := draft.state.queue.stopped) is None:
        return
    delivery.withdraw_waiting(draft, _WITHDRAWN[why])
    if (turn := draft.state.turns.open) and turn.interrupt != "enforced":
        turns.interrupt(draft, enforced=True)


def alarms(state: State) -> Iterator[effects.Alarm]:
    own = state.queue
    is_at_work = own.has_slot and not own.stopped and (waiting.has_work(state) or state.turns.open)
    if own.task and own.task.timeout_seconds is not None and own.started_at and is_at_work:
        at_ms = own.started_at + int(own.task.timeout_seconds * 1000)
        yield effects.Alarm(f"timeout:{own.started_at}", at_ms)


def time_out(draft: Draft, _: effects.Alarm) -> None:
    _stop(draft, "timedOut")


def retry(draft: Draft, command: RetryTask) -> Refusal | None:
    state, own, goal = draft.state, _standing(draft), draft.state.goals.goal
    if own.outcome in ("running", "waiting"):
        return Refusal(
            refusals.INVALID, f"It is still {own.outcome}, so there is nothing to retry."
        )
    if halt := state.held_by:
        way_out = money.way_out(halt, short_id(state.identity.session_id))
        return Refusal(refusals.INVALID, f"{money.why_halted(halt)} {way_out}")
    if goal and goal.status == "budgetLimited":
        name = short_id(state.identity.session_id)
        advice = f"Give it more with `moorage goal resume {name} --budget TOKENS`."
        return Refusal(refusals.INVALID, f"It has spent its budget. {advice}")
    if refusal := lifecycle.release_hold(draft):
        return refusal
    if state.setup.stage == "stuck" and state.setup.item_id:
        answer = Resolution("resolved", RETRY, command.operation.client_id, draft.now_ms)
        draft.emit(PromptSettled(state.setup.item_id, answer))
    elif waiting.needs_person(state):
        return Refusal(refusals.INVALID, "It waits for an answer. See `moorage approvals`.")
    else:
        draft.emit(TaskRetried())
        if not landing.retry(draft):
            if own.outcome in ("landed", "ready"):
                return Refusal(refusals.INVALID, "It is done, so there is nothing to retry.")
            _take_up_again(draft, state)
    operations.done(draft, command.operation, Nothing())
    return None


def _take_up_again(draft: Draft, before: State) -> None:
    goal, on_the_way = before.goals.goal, {each.id for each in before.undelivered}
    for unmet in (each for each in before.queue.unmet if each.id not in on_the_way):
        message_id, fence = draft.new_name("task"), before.process.fence
        draft.emit(MessageQueued(message_id, unmet.blocks, True, fence, "", unmet.origin))
    if goal and goal.status != "complete":
        goals.set_status(draft, "active", "client")
    elif not draft.state.undelivered:
        delivery.tell(draft, draft.new_name("retry"), GO_ON)
