"""Keeping an agent at its goal, turn after turn, until it is met, stuck or out of budget."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.events.decider.agent_process import rules as agent_process
from moorage.events.decider.delivery import rules as delivery
from moorage.events.decider.delivery.types import CONTINUATION_ID
from moorage.events.decider.goals import rules as goals
from moorage.events.decider.goals import words
from moorage.events.decider.goals.types import (
    CheckBegan,
    GoalClockSet,
    GoalRetryDue,
    GoalRetryTimed,
    RetryTimeRead,
    TimeRetry,
    TrackedGoal,
)
from moorage.events.decider.lifecycle.types import HostStarted
from moorage.events.decider.output.types import NoteWritten
from moorage.events.decider.schema import Draft, State
from moorage.events.decider.turns.types import TurnEnded
from moorage.events.model import effects
from moorage.events.model.items import Status
from moorage.events.model.slice import Point, Slice

MAX_IDLE_TURNS = 3
# By default after 4 s at first and 256 s in the end, which comes to 8 hours.
MAX_RETRIES, FIRST_RETRY_FACTOR, LAST_RETRY_FACTOR = 120, 16, 1024
MIN_WAIT_MS = 5000  # for a limit whose reset time has passed, so that it is not hammered
NO_PROGRESS = (
    f"{MAX_IDLE_TURNS} turns in a row made no progress: "
    "no tool call succeeded, or only the same ones with the same results."
)


def host_started(draft: Draft, _: HostStarted) -> None:
    if draft.state.goals.is_active:
        draft.emit(GoalClockSet(draft.state.active_at))


def react(draft: Draft) -> None:
    goals.answer_held(draft)
    if draft.state.lifecycle.hold in ("closing", "closed"):
        goals.hold(draft)
    if (current := draft.state.goals.current) is None:
        return
    if current.goal.status == "active" and not draft.state.fallback.due:
        _stop_if_due(draft, current)
    _wrap_up(draft)
    _stop_spending(draft)
    _check_again(draft)
    # The message is made only as it can go, so that it always has the goal as it is.
    if (is_due(draft.state) or _opens_a_task(draft.state)) and not draft.gate("turn"):
        message_id = draft.new_name(CONTINUATION_ID)
        text = words.continuation(current.goal, current.untold)
        delivery.tell(draft, message_id, text, "goal", lapses="cut_short", queue=True)


def _stop_if_due(draft: Draft, current: TrackedGoal) -> None:
    setback, process = current.setback, draft.state.process
    limit = setback.limit if setback else None
    if current.goal.remaining_tokens == 0:
        goals.set_status(draft, "budgetLimited", "host")
    elif setback and limit and limit.kind == "usage":
        goals.set_status(draft, "usageLimited", "host", setback.reason, limit.resume_at)
    elif setback and (limit is None or limit.kind == "login" or current.faults > MAX_RETRIES):
        goals.set_status(draft, "blocked", "host", setback.reason)
    elif agent_process.has_given_up(process):
        goals.set_status(draft, "blocked", "host", process.error or "The agent keeps dying.")
    elif current.idle_turns >= MAX_IDLE_TURNS and not current.check:
        failure = (
            f"Its {current.check_failure.removesuffix('.')}. " if current.check_failure else ""
        )
        goals.set_status(draft, "blocked", "host", failure + NO_PROGRESS)
    elif limit and limit.kind == "passing":
        _tell_of_retry(draft, current)


def _tell_of_retry(draft: Draft, current: TrackedGoal) -> None:
    """Once, in the commit that ends the turn."""
    note = Status(words.will_retry(current.faults, MAX_RETRIES), "goal-retry", "warning")
    is_told = any(getattr(event, "body", None) == note for event in draft.events)
    if not is_told and any(isinstance(event, TurnEnded) for event in draft.events):
        draft.emit(NoteWritten(draft.new_id("note"), None, note))


def _wrap_up(draft: Draft) -> None:
    """Not after what may be its last words, which the notice would only make it add to."""
    state, current, turn = draft.state, draft.state.goals.current, draft.state.turns.open
    if current and current.owes_wrap_up and turn and not turn.answer and goals.can_tell_turn(state):
        message_id = draft.new_name("wrap-up")
        delivery.tell(draft, message_id, words.WRAP_UP, lapses="turn_end")


def _stop_spending(draft: Draft) -> None:
    """Sub-agents that outlast the last turn of a budget cannot be told to wrap up."""
    current, is_between_turns = draft.state.goals.current, draft.state.turns.open is None
    if current and current.charging and current.goal.remaining_tokens == 0 and is_between_turns:
        agent_process.stop_subagents(draft)


def _check_again(draft: Draft) -> None:
    """A goal stays complete only while its check passes."""
    state, current = draft.state, draft.state.goals.current
    if current is None or current.goal.status != "complete" or not current.goal.check:
        return
    is_busy = state.turns.open or state.process.awaited or state.undelivered or state.lifecycle.hold
    if current.is_unchecked and not (current.check or is_busy):
        draft.emit(CheckBegan(draft.new_name("check"), ""))


def is_due(state: State) -> bool:
    current = state.goals.current
    if current is None or not state.goals.is_active or current.setback or current.check:
        return False
    is_held = state.lifecycle.hold or state.bindings.reload or state.turns.refresh_id
    is_free = delivery.is_free(state) and not (state.is_at_work or is_held)
    return state.process.phase == "ready" and is_free


def _opens_a_task(state: State) -> bool:
    """A task's text is the user's message. Its agent hears of the goal in the same turn."""
    is_first = state.queue.task and state.queue.last_turn is None and state.goals.is_active
    messages, waiting = state.delivery.messages, state.outgoing("waiting")
    is_told = any(each.id.startswith(CONTINUATION_ID) for each in messages)
    is_ready = state.process.phase == "ready" and waiting == messages and not state.lifecycle.hold
    return bool(is_first and waiting and is_ready and not is_told)


def pending(state: State) -> Iterator[effects.Effect]:
    if (current := state.goals.current) is None or state.lifecycle.hold:
        return
    setback = current.setback if state.goals.is_active else None
    if setback is None:
        return
    if setback.limit and setback.limit.kind == "passing":
        factor = min(FIRST_RETRY_FACTOR * 2 ** (current.faults - 1), LAST_RETRY_FACTOR)
        timer = effects.Timer(f"fault:{setback.at}", "retry", factor, setback.at)
    else:
        timer = effects.Timer(f"overload:{setback.at}", "overload", 1, setback.at)
    yield timer
    if setback.retries_at is None:
        yield TimeRetry(f"time:{timer.id}", timer)


def on_reply(draft: Draft, effect: TimeRetry, read: RetryTimeRead) -> None:
    draft.emit(GoalRetryTimed(read.at))
    note = Status(words.next_try(read.at - draft.now_ms, read.clock), "goal-wait")
    draft.emit(NoteWritten(draft.new_id("note"), None, note))


def alarms(state: State) -> Iterator[effects.Alarm]:
    if (goal := state.goals.goal) and goal.resumes_at:
        yield limit_alarm(goal.updated_at, goal.resumes_at)


def limit_alarm(since_ms: int, resumes_at: int) -> effects.Alarm:
    return effects.Alarm(f"limit:{since_ms}", max(resumes_at, since_ms + MIN_WAIT_MS))


def on_timer(draft: Draft, timer: effects.Timer | effects.Alarm) -> None:
    if isinstance(timer, effects.Timer):
        draft.emit(GoalRetryDue())
    else:
        goals.set_status(draft, "active", "host")


def gate(state: State, point: Point) -> str | None:
    current = state.goals.current
    return "its goal's check" if point == "idle" and current and current.check else None


SLICE = Slice[State](
    after={HostStarted: host_started},
    react=react,
    pending=pending,
    alarms=alarms,
    on_timer=on_timer,
    on_reply=on_reply,
    keeps_awake=lambda state: state.lifecycle.hold == "shutdown" and gate(state, "idle"),
    gate=gate,
)
