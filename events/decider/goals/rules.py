"""A session's goal: who may change it, and what it has cost."""

from __future__ import annotations

from typing import Literal

from msgspec import UNSET
from msgspec.structs import replace

from moorage.events.decider.agent_process.types import AgentEnded, BackgroundChanged
from moorage.events.decider.approvals.types import Respond
from moorage.events.decider.context.types import CommandBegan, UsageCounted
from moorage.events.decider.delivery import rules as delivery
from moorage.events.decider.delivery.types import CONTINUATION_ID, MessageQueued
from moorage.events.decider.fallback.types import AgentReplaced
from moorage.events.decider.goals import progress, show, words
from moorage.events.decider.goals.types import (
    ChangeGoal,
    Check,
    CheckBegan,
    CheckEnded,
    GoalAnswerHeld,
    GoalChanged,
    GoalClockSet,
    GoalRetryDue,
    GoalRetryTimed,
    Goals,
    TrackedGoal,
)
from moorage.events.decider.lifecycle import rules as lifecycle
from moorage.events.decider.lifecycle.types import HoldSet
from moorage.events.decider.operations import rules as operations
from moorage.events.decider.output.types import ToolWritten
from moorage.events.decider.schema import Draft, Event, State
from moorage.events.decider.turns import rules as turns
from moorage.events.decider.turns.types import Cancel, TurnEnded, TurnStarted
from moorage.events.model import refusals
from moorage.events.model.goal import (
    ClearGoal,
    Goal,
    GoalResult,
    GoalStatus,
    SetGoal,
    SetGoalBudget,
    SetGoalStatus,
)
from moorage.events.model.operation import OperationSettled
from moorage.events.model.refusals import Refusal
from moorage.events.model.slice import Slice
from moorage.events.task_tools.tools import ToolError

By = Literal["client", "agent", "host", "recovery"]

EPHEMERAL = Refusal(refusals.INVALID, "An ephemeral session has no goal.")


def now(draft: Draft) -> Goal | None:
    current = draft.state.goals.current
    return _counted(current, draft.now_ms).goal if current else None


def change(draft: Draft, command: ChangeGoal) -> Refusal | None:
    goal, wanted = now(draft), command.change
    if draft.state.identity.settings.ephemeral:
        return EPHEMERAL
    needs_goal = isinstance(wanted, SetGoalStatus | SetGoalBudget)
    if needs_goal and (goal is None or goal.status == "complete"):
        why = "The goal is complete. Set a new one." if goal else "The session has no goal."
        return Refusal(refusals.INVALID, why)
    starts = isinstance(wanted, SetGoal) or wanted == SetGoalStatus("active")
    if starts and (refusal := lifecycle.release_hold(draft)):
        return refusal
    match wanted:
        case SetGoal():
            start(draft, wanted, "client")
        case SetGoalStatus(status):
            set_status(draft, status, "client")
        case SetGoalBudget(budget) if goal:
            _write(draft, replace(goal, token_budget=budget), "client")
        case ClearGoal() if goal:
            draft.emit(GoalChanged(draft.new_id("goal"), None, "client"))
    operations.begin(draft, command.operation, "other")
    draft.emit(GoalAnswerHeld(command.operation.id, str(wanted.__struct_config__.tag)))
    answer_held(draft)
    return None


def answer_held(draft: Draft) -> None:
    """Not while a continuation is on its way: its turn would start after a pause was answered."""
    state = draft.state
    sent = (each for each in state.outgoing("sent") if each.id.startswith(CONTINUATION_ID))
    if not any(sent) or state.turns.open:
        for operation_id, kind in state.goals.held:
            operations.settle(draft, operation_id, GoalResult(kind, now(draft)))


def start(draft: Draft, wanted: SetGoal, by: By) -> None:
    goal, objective = now(draft), wanted.objective.strip()
    if goal is None or goal.status == "complete":
        at = max(draft.now_ms, goal.updated_at + 1) if goal else draft.now_ms
        goal = Goal(draft.state.identity.session_id, "", "active", None, 0, 0, at, at - 1)
    given = {"token_budget": wanted.token_budget, "check": wanted.check}
    changed = replace(goal, **{name: value for name, value in given.items() if value is not UNSET})
    changed = replace(changed, objective=objective, status="active", reason=None, resumes_at=None)
    _write(draft, changed, by)
    state = draft.state
    if by == "client" and objective != goal.objective and can_tell_turn(state):
        message_id = draft.new_name("objective")
        delivery.tell(draft, message_id, words.new_objective(changed), lapses="turn_end")


def start_for_agent(draft: Draft, objective: str, budget: int | None) -> None:
    """It is held to the check, and to what is left of the budget, that a person last set."""
    before = draft.state.goals.current
    if before and before.goal.status != "complete":
        raise ToolError(f"The session has a goal already, which is {before.goal.status}.")
    if (left := _allowance_left(before)) == 0:
        raise ToolError("The budget that the user set is spent. Only the user can set another.")
    budget = min(filter(None, (budget, left)), default=None)
    start(draft, SetGoal(objective, budget, before.goal.check if before else None), "agent")


def is_out_of_budget(state: State) -> bool:
    """Whether the budget that a person last set is spent, under whatever goal."""
    return _allowance_left(state.goals.current) == 0


def _allowance_left(current: TrackedGoal | None) -> int | None:
    if current is None or current.allowance is None:
        return None
    return max(0, current.allowance - current.goal.tokens_used)


def can_tell_turn(state: State) -> bool:
    turn = state.turns.open
    takes_input = turn is not None and turn.steerable and not turn.interrupt
    return takes_input and state.lifecycle.can.steer and state.process.phase == "ready"


def set_status(
    draft: Draft,
    status: GoalStatus,
    by: By,
    reason: str | None = None,
    resumes_at: int | None = None,
) -> None:
    if goal := now(draft):
        _write(draft, replace(goal, status=status, reason=reason, resumes_at=resumes_at), by)


def hold(draft: Draft) -> None:
    """A client has stopped the session, so nothing may start it again unasked."""
    goal, reload = draft.state.goals.goal, draft.state.bindings.reload
    would_resume = reload is not None and reload.paused_goal is not None
    if goal and (goal.status == "active" or goal.resumes_at or would_resume):
        set_status(draft, "paused", "client")


def _hold_on_cancel(draft: Draft, command: Cancel) -> None:
    if turns.is_stopped_by(draft.state, command):
        hold(draft)


def _hold_on_answer(draft: Draft, command: Respond) -> None:
    if (command.kind, command.option_id) == ("approval", "cancel"):
        hold(draft)


def _write(draft: Draft, goal: Goal, by: By) -> None:
    before = now(draft)
    if goal.status == "active" and goal.remaining_tokens == 0:
        goal = replace(goal, status="budgetLimited")
    if goal != before or draft.state.bindings.reload or draft.state.goals.is_active:
        item_id = draft.new_id("goal") if goal != before else None
        updated = replace(goal, updated_at=max(draft.now_ms, goal.updated_at + 1))
        draft.emit(GoalChanged(item_id, updated, by))


def _counted(current: TrackedGoal, at: int) -> TrackedGoal:
    is_active = current.goal.status == "active"
    active_ms = current.active_ms + max(0, at - current.counted_at) * is_active
    goal = replace(current.goal, time_used_seconds=active_ms // 1000)
    return replace(current, goal=goal, active_ms=active_ms, counted_at=at)


def evolve(goals: Goals, event: Event, at: int) -> Goals:
    match event:
        case GoalChanged(goal=None):
            return replace(goals, current=None)
        case GoalChanged(goal=goal) if goal:
            return replace(goals, current=_changed(goals.current, goal, event.by, at))
        case GoalAnswerHeld(operation_id, kind):
            return replace(goals, held=(*goals.held, (operation_id, kind)))
        case OperationSettled(settled) if goals.held:
            return replace(goals, held=tuple(each for each in goals.held if each[0] != settled))
    if goals.current is None:
        return goals
    return replace(goals, current=progress.evolve(_pursued(goals.current, event, at), event, at))


def _changed(before: TrackedGoal | None, goal: Goal, by: By, at: int) -> TrackedGoal:
    is_active = goal.status == "active"
    if before is None or before.goal.created_at != goal.created_at:
        allowance = _allowance_left(before) if by == "agent" else goal.token_budget
        return TrackedGoal(goal, at, charging=is_active, allowance=allowance)
    was = before.goal
    current = replace(_counted(before, at), goal=goal, setback=None)
    if by == "client" and goal.token_budget != was.token_budget:
        current = replace(current, allowance=goal.token_budget)
    if (
        is_active
        and (was.status != "active" or was.objective != goal.objective)
        and by != "recovery"
    ):
        current = replace(current, idle_turns=0, faults=0)
    is_same_claim = (was.objective, was.check) == (goal.objective, goal.check)
    if not is_same_claim or (by == "client" and goal.status == "paused"):
        current = replace(current, check=None, untold=None)
    if not is_same_claim:
        current = replace(current, check_failure=None)
    runs_out = (was.status, goal.status) == ("active", "budgetLimited")
    return replace(current, charging=is_active or current.charging, owes_wrap_up=runs_out)


def _pursued(current: TrackedGoal, event: Event, at: int) -> TrackedGoal:
    is_active = current.goal.status == "active"
    match event:
        case UsageCounted(added) if current.charging:
            cost = max(0, added.input_tokens - added.cached_input_tokens) + added.output_tokens
            spent = replace(current.goal, tokens_used=current.goal.tokens_used + cost)
            return _counted(replace(current, goal=spent), at)
        case TurnEnded() if current.has_subagents:  # whose tokens are that turn's
            return _counted(replace(current, owes_wrap_up=False), at)
        case BackgroundChanged(awaited=awaited):
            return replace(current, has_subagents=awaited)
        case AgentEnded():
            return replace(current, has_subagents=False)
        case TurnStarted() | TurnEnded() | CommandBegan():
            return _counted(replace(current, charging=is_active, owes_wrap_up=False), at)
        case GoalClockSet(until):
            return replace(_counted(current, until), counted_at=at)
        case AgentReplaced():
            return replace(current, setback=None, faults=0, idle_turns=0)
        case GoalRetryTimed(due_at) if current.setback:
            return replace(current, setback=replace(current.setback, retries_at=due_at))
        case GoalRetryDue():
            return replace(current, setback=None)
        case MessageQueued(origin="goal"):
            return replace(current, untold=None)
        case MessageQueued(lapses="turn_end"):
            return replace(current, owes_wrap_up=False)
        case CheckBegan(check_id, call_key):
            return replace(current, check=Check(check_id, call_key, at), is_unchecked=False)
        case HoldSet(None) if check := current.check:
            return replace(current, check=replace(check, began_at=at, reruns=check.reruns + 1))
        case CheckEnded(exit_code, untold, item_id, output):
            failure = words.check_failure(exit_code, output) if item_id else None
            return replace(current, check=None, untold=untold, check_failure=failure)
    return current


SLICE = Slice[State](
    "goals",
    evolve,
    folds_frequent=(ToolWritten, UsageCounted),
    inputs={ChangeGoal: change},
    before={Cancel: _hold_on_cancel, Respond: _hold_on_answer},
    show=show.SHOW,
)
