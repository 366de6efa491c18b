"""What has become of a session's work. `is_gated` is whether a slice holds the gate `idle`."""

from __future__ import annotations

from moorage.events.decider.goals.continuation import NO_PROGRESS
from moorage.events.decider.landing import rules as landing
from moorage.events.decider.queue import waiting
from moorage.events.decider.queue.types import Ending
from moorage.events.decider.schema import State
from moorage.events.model.goal import Goal
from moorage.events.model.landing import Landing
from moorage.events.model.tasks import Outcome, Standing, TaskView
from moorage.events.text import money
from moorage.events.text.cutting import clip, one_line
from moorage.events.text.wording import ACTION_CHARS, duration, what_is_asked

AGENT_IS_BLOCKED = "Its agent is blocked."
_SETUP_TROUBLES = {
    "stuck": "The project's set-up failed.",
    "untrusted": "The project's set-up is not trusted yet.",
}


def _because(outcome: Outcome, reason: str | None) -> Standing:
    return Standing(outcome, reason and clip(one_line(reason), ACTION_CHARS))


def standing(state: State, *, is_gated: bool) -> Standing:
    own = state.queue
    if prompt := next((each for each in state.approvals.for_people if each.blocks), None):
        return _because("needsPerson", what_is_asked(prompt.body))
    if waiting.waits(state) and not state.turns.open:
        reason = f"Waiting for {waiting.waiting_for(state)}."
        return Standing("waiting", reason, is_held_up=any(own.awaited.values()))
    if waiting.is_busy(state, is_gated=is_gated):
        return Standing("running")
    if halt := state.held_by:
        if halt.needs_person:
            return _because("needsPerson", money.why_halted(halt))
        return Standing("waiting", f"Waiting for {money.awaited(halt)}.")
    landed = _of_landing(landing.view(state))
    if landed and landed.is_done:  # as it may have, when it was too late to call that off
        return landed
    if own.stopped == "timedOut" and own.task:
        limit = duration(own.task.timeout_seconds or 0)
        return Standing("failed", f"It was not done within its timeout of {limit}.")
    if own.stopped:
        return Standing("cancelled")
    return landed or _of_work(state)


def _of_landing(own: Landing | None) -> Standing | None:
    match own:
        case Landing(state="landed"):
            return Standing("landed", is_done=True)
        case Landing(state="unchanged"):
            return Standing("ready", own.reason or "It changed nothing.", is_done=True)
        case Landing(state="open"):
            return _because("ready", own.reason or "Its pull request is open.")
        case Landing(state="held" | "needsPerson"):
            return _because("needsPerson", own.reason)
    return None


def _last_word(state: State) -> Goal | None:
    """Its goal, unless a turn has been started since that ended."""
    goal, turn = state.goals.goal, state.queue.last_turn
    return goal if goal and (turn is None or goal.updated_at >= turn.started_at) else None


def _of_work(state: State) -> Standing:
    done = Standing("ready", is_done=landing.view(state) is None)
    if state.answers and state.answers.failure:
        return _because("failed", state.answers.failure)
    if goal := _last_word(state):
        return done if goal.status == "complete" else _of_goal(goal)
    if state.undelivered:
        return Standing("cancelled", "It was closed before its agent had the message.")
    if state.delivery.failure:
        return _because("failed", state.delivery.failure)
    if (turn := state.queue.last_turn) and turn.was_interrupted:
        return Standing("cancelled", "Its turn was interrupted.")
    if state.queue.unmet and turn is None:  # as after a restore, which sends nothing again
        return Standing("cancelled", "Its message may not have reached its agent.")
    if state.queue.task and turn is None:
        return Standing("ready", "It has been given nothing to do.")
    return done


def _of_goal(goal: Goal) -> Standing:
    if goal.resumes_at:
        return Standing("waiting", "Waiting for its usage limit to be reset.")
    if goal.status == "paused":
        return Standing("cancelled", "Its goal is paused.")
    if goal.status == "budgetLimited":
        return Standing("failed", f"It spent its budget of {goal.token_budget or 0:,} tokens.")
    return _because("failed", goal.reason or AGENT_IS_BLOCKED)


def ending(state: State, *, is_gated: bool) -> Ending | None:
    """None while it will go on by itself, or as soon as a person has answered its agent."""
    if landing.is_tried_again(state):
        return state.queue.ending
    if trouble := _SETUP_TROUBLES.get(state.setup.stage):
        return Ending("needsPerson", cause=trouble)
    own = standing(state, is_gated=is_gated)
    goes_on = own.outcome == "running" or (own.outcome == "waiting" and not own.is_held_up)
    is_new = state.queue.last_turn is None and own.outcome == "ready"
    if goes_on or is_new or waiting.needs_person(state):
        return None
    # An account that is out of quota holds back its own tasks, and must not pause all others.
    is_apart = _is_the_tasks_fault(state) or state.spending.is_out_of_quota
    is_shared = own.outcome == "failed" and not is_apart
    return Ending(own.outcome, own.is_done, own.reason if is_shared else None)


def _is_the_tasks_fault(state: State) -> bool:
    goal = _last_word(state)
    is_stuck = goal and (goal.reason is None or goal.reason.endswith(NO_PROGRESS))
    is_too_hard = is_stuck or (goal and goal.status == "budgetLimited")
    return bool(state.queue.stopped or is_too_hard or (state.answers and state.answers.failure))


def view(state: State, *, is_gated: bool) -> TaskView | None:
    own = state.queue
    if not (own.task or own.is_rationed or own.stopped or own.waiting_since):
        return None
    now, since = standing(state, is_gated=is_gated), own.waiting_since
    if (task := own.task) is None:
        return TaskView(now, started_at=own.started_at, waiting_since=since)
    named = (task.name, task.batch, task.priority, tuple(own.awaited))
    return TaskView(now, *named, own.started_at, since, task.request, task.trigger)
