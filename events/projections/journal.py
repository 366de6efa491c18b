"""The journal's projection: what each event does to the items and submissions that clients see."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import msgspec

from moorage.events import facts
from moorage.events.model.shapes import Body, Goal, Message, SegmentReason, Status, Submission, Turn


class Put(msgspec.Struct, frozen=True):
    """Adds an item or replaces its body. Appended text goes too, unless `keep_appended`.

    The item may stand under the id `was` so far. `at` is its time, if that is not the commit's.
    """

    item_id: str
    turn_id: str | None
    body: Body
    keep_appended: bool = False
    recovered: bool = False
    was: str | None = None
    at: int = 0


class Grow(msgspec.Struct, frozen=True):
    """Appends to a message's text or a call's output. `body` starts the item if it is new."""

    item_id: str
    text: str
    turn_id: str | None = None
    body: Body | None = None


class Revise(msgspec.Struct, frozen=True):
    item_id: str
    body_changes: Mapping[str, object]
    turn_id: str | None = None


class ReviseSubmission(msgspec.Struct, frozen=True):
    message_id: str
    changes: Mapping[str, object]


class SegmentBegan(msgspec.Struct, frozen=True):
    reason: SegmentReason
    at: int


Edit = Put | Grow | Revise | Submission | ReviseSubmission | SegmentBegan


def message_item_id(message_id: str) -> str:
    return f"host:{message_id}"


def edits(event: facts.Event, at: int) -> Iterator[Edit]:
    match event:
        case facts.TextAppended(item_id, turn_id, role, text, phase):
            yield Grow(item_id, text, turn_id, Message(role, (), phase))
        case facts.OutputAppended(item_id, text):
            yield Grow(item_id, text)
        case facts.MessageWritten(item_id, turn_id, message, streamed, was):
            yield Put(item_id, turn_id, message, keep_appended=streamed, was=was)
        case facts.ToolWritten(item_id, turn_id, call):
            yield Put(item_id, turn_id, call, keep_appended=call.output is None)
        case facts.UsageCounted():  # common, and the last cases are slow to reach
            pass
        case facts.PastImported(entries):
            yield from (Put(e.item_id, e.turn_id, e.body, at=e.at) for e in entries)
        case facts.ToolAbandoned(item_id):
            yield Revise(item_id, {"state": "failed"})
        case facts.NoteWritten() | facts.PromptRaised():
            yield Put(event.item_id, event.turn_id, event.body)
        case facts.PromptSettled(item_id, resolution):
            yield Revise(item_id, {"resolution": resolution})
        case facts.ReviewAttempted(item_id, review) | facts.DenialOverridden(item_id, review):
            yield Revise(item_id, {"review": review})
        case facts.ReviewEnded(item_id, review):  # a direct review has no item to revise
            yield Revise(item_id, {"review": review})
        case facts.GoalChanged(item_id, goal) if item_id:
            yield Put(item_id, None, goal_status(goal))
        case facts.ItemsRecorded(entries, outputs):
            yield from (Put(each.item_id, None, each.body) for each in entries)
            yield from (Revise(item_id, {"output": output}) for item_id, output in outputs)
        case facts.TurnStarted(item_id, turn) | facts.TurnEnded(item_id, turn):
            yield _lifecycle(item_id, turn)
        case facts.TurnIdentified(item_id, turn, relabelled):
            yield _lifecycle(item_id, turn)
            yield from (Revise(other, {}, turn.turn_id) for other in relabelled)
        case facts.ChildLaunched(fence):
            yield SegmentBegan("start" if fence == 1 else "restart", at)
        case facts.ContextWasReset(item_id, turn_id, reset):
            text = "Context compacted" if reset.kind == "compact" else "Context cleared"
            yield Put(item_id, turn_id, Status(text, "context-reset", context_reset=reset))
            yield SegmentBegan(reset.kind, at)
        case _ if isinstance(event, facts.DeliveryEvent):
            yield from _delivery_edits(event, at)


def _delivery_edits(event: facts.DeliveryEvent, at: int) -> Iterator[Edit]:
    changes: dict[str, object]
    match event:
        case facts.MessageQueued(message_id, blocks, _, fence, fingerprint, origin):
            yield Put(
                message_item_id(message_id),
                None,
                Message("user", blocks, origin=origin, delegation=event.delegation),
            )
            yield Submission(message_id, fence, fingerprint, "pending", None, None, at, None)
            return
        case facts.AttemptBegan(fence=fence):
            changes = {"fence": fence}
        case facts.MessagesMoved(shown=shown, recovered=recovered) if shown:
            changes = {"dispatch_state": shown} | _marked(recovered)
        case facts.MessagesAccepted(message_ids, provider_item_id, turn_id, recovered):
            yield from (Revise(message_item_id(each), {}, turn_id) for each in message_ids)
            changes = {"dispatch_state": "accepted", "provider_item_id": provider_item_id}
            changes |= {"resolved_at": at} | _marked(recovered)
        case facts.MessagesRejected(reason=reason):
            changes = {"dispatch_state": "rejected", "reason": reason, "resolved_at": at}
        case _:
            return
    yield from (ReviseSubmission(message_id, changes) for message_id in event.message_ids)


def _marked(recovered: bool) -> dict[str, object]:
    return {"recovered": True} if recovered else {}


def _lifecycle(item_id: str, turn: Turn) -> Put:
    status = turn_status(turn, "The agent was lost while the host was down")
    return Put(item_id, turn.turn_id, status, recovered=turn.state == "unverifiable")


def turn_status(turn: Turn, if_unverifiable: str) -> Status:
    by_outcome = {"success": "Completed", "failure": "Failed", "cancellation": "Interrupted"}
    unfinished = "Working" if turn.state == "running" else if_unverifiable
    return Status(by_outcome[turn.outcome] if turn.outcome else unfinished, turn_lifecycle=turn)


GOAL_WORDS = {"usageLimited": "usage limited", "budgetLimited": "out of budget"}


def goal_status(goal: Goal | None) -> Status:
    if goal is None:
        return Status("Goal cleared", "goal", goal=None)
    text = f"Goal {GOAL_WORDS.get(goal.status, goal.status)}: {goal.reason or goal.objective}"
    is_trouble = goal.status in ("blocked", *GOAL_WORDS)
    return Status(text, "goal", "warning" if is_trouble else None, goal=goal)
