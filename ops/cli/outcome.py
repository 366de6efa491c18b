"""What a session's end means: its exit code, and why."""

from __future__ import annotations

from moorage.events.model.goal import Goal
from moorage.events.model.items import Approval
from moorage.events.model.session import Waiting
from moorage.events.text import money
from moorage.events.text.landing_wording import note
from moorage.events.text.wording import goal_status, short_id, what_is_asked
from moorage.ops.client import Settled

COMPLETED, FAILED, UNFINISHED, TIMED_OUT, INTERRUPTED = 0, 1, 3, 124, 130


def how_to_answer(prompt: Waiting) -> str:
    if isinstance(prompt.body, Approval):
        return f"moorage approve {prompt.id}, or moorage deny {prompt.id}"
    return f"moorage answer {prompt.id} TEXT"


def ended_goal(settled: Settled) -> Goal | None:
    """Unless a turn has been started since, which then is what was waited for."""
    goal, turn = settled.session.goal, settled.turn
    return goal if goal and (turn is None or goal.updated_at >= (turn.started_at or 0)) else None


def verdict(settled: Settled) -> tuple[int, str | None]:
    """The exit code, and unless it is 0, why."""
    turn = settled.turn
    if settled.waiting:
        prompt, body = settled.waiting[0], settled.waiting[0].body
        return UNFINISHED, f"It needs a person. {what_is_asked(body)}\n  {how_to_answer(prompt)}"
    if halt := settled.session.halt:
        way_out = money.way_out(halt, short_id(settled.session.session_id))
        return UNFINISHED, f"{money.why_halted(halt)} {way_out}"
    if lost := settled.undelivered:
        return FAILED, f"The last message was not delivered: {lost.reason or lost.dispatch_state}"
    if (landing := settled.session.landing) and landing.state in ("held", "needsPerson"):
        return UNFINISHED, note(landing)
    if (goal := ended_goal(settled)) and goal.status != "complete":
        return FAILED, goal_status(goal).text
    if (check := settled.session.answer_check) and check.state != "fits":
        return FAILED, check.reason or "The session was stopped before its answer was checked."
    if goal:
        return COMPLETED, None
    if turn is None or turn.state == "completed":
        earlier = settled.failure and f"An earlier message failed: {settled.failure}"
        return (FAILED, earlier) if earlier else (COMPLETED, None)
    if turn.error:
        return FAILED, f"The turn failed: {turn.error.message}"
    return (
        FAILED,
        "The turn was interrupted." if turn.outcome else "The turn was lost with its agent.",
    )


def as_json(session_id: str, settled: Settled | None) -> dict[str, object]:
    if settled is None:
        return {"sessionId": session_id, "status": "running", "answer": None}
    code, why = verdict(settled)
    status = {COMPLETED: "completed", FAILED: "failed", UNFINISHED: "waiting"}[code]
    result = {"sessionId": session_id, "status": status, "answer": settled.answer, "error": why}
    return {
        **result,
        "turn": settled.turn,
        "approvals": settled.waiting,
        "goal": settled.session.goal,
    } | ({"landing": settled.session.landing} if settled.session.landing else {})
