"""`moorage wait`, and what a session's end means for an exit code."""

from __future__ import annotations

import asyncio
import math
from collections.abc import Iterable
from contextlib import suppress
from typing import Literal

from moorage.events.model.base import Shape
from moorage.events.model.goal import Goal
from moorage.events.model.items import Approval, Item, Question
from moorage.events.model.session import Waiting
from moorage.events.text.wording import goal_status, short_id, what_is_asked
from moorage.ops.cli.finding import connect, find_session
from moorage.ops.cli.output import show, show_json, tell
from moorage.ops.cli.target import Target
from moorage.ops.client import Client, Settled
from moorage.ops.errors import MoorageError, UsageError

COMPLETED, FAILED, UNFINISHED, TIMED_OUT, INTERRUPTED = 0, 1, 3, 124, 130

# Long enough to hear that a session is done already.
LAST_LOOK_S = 0.2


def how_to_answer(prompt: Waiting) -> str:
    if isinstance(prompt.body, Approval):
        return f"moorage approve {prompt.id}, or moorage deny {prompt.id}"
    return f"moorage answer {prompt.id} TEXT"


class Declined(Shape, frozen=True):
    """What a headless session was not allowed, or not told."""

    item_id: str
    action: str
    by: Literal["guardian", "host"]
    reason: str | None


def declined(items: Iterable[Item]) -> list[Declined]:
    found = []
    for item in items:
        body = item.body
        if isinstance(body, Approval | Question) and body.resolution.selected_option_id != "accept":
            judged = body.review.assessment if isinstance(body, Approval) and body.review else None
            by: Literal["guardian", "host"] = "guardian" if judged else "host"
            why = judged.rationale if judged else None
            found.append(Declined(item.item_id, what_is_asked(body), by, why))
    return found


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
    if lost := settled.undelivered:
        return FAILED, f"The last message was not delivered: {lost.reason or lost.dispatch_state}"
    if goal := ended_goal(settled):
        return (COMPLETED, None) if goal.status == "complete" else (FAILED, goal_status(goal).text)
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
    }


def check_timeout(timeout_s: float | None) -> None:
    if timeout_s is not None and math.isnan(timeout_s):
        raise UsageError("--timeout must be a number of seconds.")


def _still(target: Target, session_id: str) -> str:
    with suppress(MoorageError), connect(target) as client:
        if delay := client.describe(session_id).status.waiting_for:
            return f"It is still waiting for {delay.text}."
    return "It is still at work."


def wait(target: Target, names: list[str], timeout_s: float | None) -> int:
    check_timeout(timeout_s)
    with connect(target) as client:
        session_ids = list(dict.fromkeys(find_session(client, name).session_id for name in names))
    results = asyncio.run(_wait_for_all(target, session_ids, timeout_s))
    codes = []
    for session_id, settled in results.items():
        code, why = verdict(settled) if settled else (TIMED_OUT, _still(target, session_id))
        codes.append(code)
        if why:
            tell(f"{short_id(session_id)}: {why}")
        is_answered = settled and settled.answer and (not why or settled.failure)
        if settled and settled.answer and is_answered and not target.json:
            show(
                settled.answer if len(results) == 1 else f"{short_id(session_id)}: {settled.answer}"
            )
    if target.json:
        listed = [as_json(*result) for result in results.items()]
        show_json(listed[0] if len(names) == 1 else listed)
    return next((code for code in (UNFINISHED, TIMED_OUT, FAILED) if code in codes), COMPLETED)


async def _wait_for_all(
    target: Target, session_ids: list[str], timeout_s: float | None
) -> dict[str, Settled | None]:
    """Returns early when any needs a person, since it would wait for good."""
    async with Client(target.data, url=target.url) as client:
        tasks = [asyncio.create_task(client.wait(session_id)) for session_id in session_ids]
        try:
            with suppress(TimeoutError):
                for next_done in asyncio.as_completed(tasks, timeout=timeout_s):
                    if (await next_done).waiting:
                        break
            await asyncio.wait(tasks, timeout=LAST_LOOK_S)
        finally:
            for task in tasks:
                task.cancel()
            ended = await asyncio.gather(*tasks, return_exceptions=True)
    settled = (each if isinstance(each, Settled) else None for each in ended)
    return dict(zip(session_ids, settled, strict=True))
