"""Which commits are worth a person's attention."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Literal

from moorage.events.decider.delivery.types import NO_FAILURES, MessagesRejected
from moorage.events.decider.goals.types import GoalChanged
from moorage.events.decider.queue.types import BatchEnded, EndingSet, PauseSet
from moorage.events.decider.schema import Commit, State
from moorage.events.decider.triggers.types import RunNoted
from moorage.events.decider.turns.types import TurnEnded
from moorage.events.model.base import Shape
from moorage.events.model.edits import message_item_id
from moorage.events.model.stream import Record

Kind = Literal["needs_person", "finished", "failed", "stalled", "goal_ended"]
KINDS: tuple[Kind, ...] = ("needs_person", "finished", "failed", "stalled", "goal_ended")


STANDING, PAUSE, BATCH = "task:", "queue:paused", "batch:"


class Occasion(Shape, frozen=True):
    """It holds no text, which stays in the journal and is erased with it.

    In place of an item it may name how the task stands, the queue's pause, or a batch's end.
    With no session, it names a schedule or a webhook that could not start a task.
    """

    kind: Kind
    session_id: str
    item_id: str
    at: int


def occasions(commit: Commit, before: State, after: State) -> list[Occasion]:
    if after.lifecycle.erased or after.lifecycle.deleting or after.identity.is_reviewer:
        return []
    known = {prompt.item_id for prompt in before.approvals.for_people}
    found: list[tuple[Kind, str]] = [
        ("needs_person", prompt.item_id)
        for prompt in after.approvals.for_people
        if prompt.item_id not in known
    ]
    task = after.queue.task
    if (task and task.batch) or after.held_by:
        pass  # one notification sums its batch up, or tells of the cap
    elif task and after.landing.plan:
        found += _of_landing_task(commit, after)
    elif not (after.identity.settings.ephemeral or after.queue.stopped == "cancelled"):
        found += _endings(commit, before, after)
    return [Occasion(kind, after.identity.session_id, item, commit.at) for kind, item in found]


def _of_landing_task(commit: Commit, state: State) -> Iterator[tuple[Kind, str]]:
    kinds: dict[str, Kind] = {"landed": "finished", "ready": "finished", "failed": "failed"}
    kinds |= {} if state.approvals.for_people else {"needsPerson": "needs_person"}
    for event in commit.events:
        if isinstance(event, EndingSet) and event.ending and event.ending.outcome in kinds:
            yield kinds[event.ending.outcome], STANDING + event.ending.outcome


def of_the_queue(commit: Record[Any, Any]) -> Iterator[Occasion]:
    for event in commit.events:
        if isinstance(event, PauseSet) and event.pause and event.pause.session_id:
            yield Occasion("needs_person", event.pause.session_id, PAUSE, commit.at)
        elif isinstance(event, BatchEnded):
            name = f"{BATCH}{event.noted.batch_id}:{event.noted.since}"
            yield Occasion("finished", event.noted.session_id, name, commit.at)
        elif isinstance(event, RunNoted) and event.alerts:
            yield Occasion("failed", "", event.alerts, commit.at)


def _endings(commit: Commit, before: State, after: State) -> Iterator[tuple[Kind, str]]:
    tracked = before.goals.current
    was = tracked.goal.status if tracked else None
    for event in commit.events:
        match event:
            case GoalChanged(item_id, goal, "agent" | "host") if item_id and goal:
                if goal.status not in ("active", was):
                    yield "goal_ended", item_id
            case TurnEnded() if tracked and tracked.charging:
                pass  # its goal speaks for it
            case TurnEnded(item_id, turn) if turn.outcome in ("failure", None):
                yield "failed", item_id
            case TurnEnded(item_id, turn) if turn.outcome == "success":
                goes_on = after.undelivered or after.process.awaited or before.context.command
                # A thread's answer is for the agent that waits for it.
                if not goes_on and after.identity.source == "client":
                    yield "finished", item_id
            case MessagesRejected(ids, reason) if reason not in NO_FAILURES:
                if not before.goals.is_active and not after.lifecycle.hold:
                    yield "failed", message_item_id(ids[0])
