"""The journal's projection: what each event does to the items and submissions that clients see."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.events.decider.agent_process.types import AgentLaunched
from moorage.events.decider.approvals.types import PromptRaised, PromptSettled
from moorage.events.decider.context.types import ContextWasReset, UsageCounted
from moorage.events.decider.delivery.types import (
    AttemptBegan,
    DeliveryEvent,
    MessageQueued,
    MessagesAccepted,
    MessagesMoved,
    MessagesRejected,
)
from moorage.events.decider.goals.types import GoalChanged
from moorage.events.decider.guardian.types import DenialOverridden, ReviewAttempted, ReviewEnded
from moorage.events.decider.imports.types import PastImported
from moorage.events.decider.injected_items.types import ItemsRecorded
from moorage.events.decider.output.types import (
    MessageWritten,
    NoteWritten,
    OutputAppended,
    TextAppended,
    ToolAbandoned,
    ToolWritten,
)
from moorage.events.decider.schema import Event
from moorage.events.decider.turns.types import TurnEnded, TurnIdentified, TurnStarted
from moorage.events.model.edits import (
    Edit,
    Grow,
    Put,
    Revise,
    ReviseSubmission,
    SegmentBegan,
    message_item_id,
)
from moorage.events.model.items import Message, Status, Turn
from moorage.events.model.pages import Submission
from moorage.events.text.wording import goal_status, turn_status


def edits(event: Event, at: int) -> Iterator[Edit]:
    match event:
        case TextAppended(item_id, turn_id, role, text, phase):
            yield Grow(item_id, text, turn_id, Message(role, (), phase))
        case OutputAppended(item_id, text):
            yield Grow(item_id, text)
        case MessageWritten(item_id, turn_id, message, streamed, was):
            yield Put(item_id, turn_id, message, keep_appended=streamed, was=was)
        case ToolWritten(item_id, turn_id, call):
            yield Put(item_id, turn_id, call, keep_appended=call.output is None)
        case UsageCounted():  # common, and the last cases are slow to reach
            pass
        case PastImported(entries):
            yield from (Put(e.item_id, e.turn_id, e.body, at=e.at) for e in entries)
        case ToolAbandoned(item_id):
            yield Revise(item_id, {"state": "failed"})
        case NoteWritten() | PromptRaised():
            yield Put(event.item_id, event.turn_id, event.body)
        case PromptSettled(item_id, resolution):
            yield Revise(item_id, {"resolution": resolution})
        case ReviewAttempted(item_id, review) | DenialOverridden(item_id, review):
            yield Revise(item_id, {"review": review})
        case ReviewEnded(item_id, review):  # a direct review has no item to revise
            yield Revise(item_id, {"review": review})
        case GoalChanged(item_id, goal) if item_id:
            yield Put(item_id, None, goal_status(goal))
        case ItemsRecorded(entries, outputs):
            yield from (Put(each.item_id, None, each.body) for each in entries)
            yield from (Revise(item_id, {"output": output}) for item_id, output in outputs)
        case TurnStarted(item_id, turn) | TurnEnded(item_id, turn):
            yield _lifecycle(item_id, turn)
        case TurnIdentified(item_id, turn, relabelled):
            yield _lifecycle(item_id, turn)
            yield from (Revise(other, {}, turn.turn_id) for other in relabelled)
        case AgentLaunched(fence):
            yield SegmentBegan("start" if fence == 1 else "restart", at)
        case ContextWasReset(item_id, turn_id, reset):
            text = "Context compacted" if reset.kind == "compact" else "Context cleared"
            yield Put(item_id, turn_id, Status(text, "context-reset", context_reset=reset))
            yield SegmentBegan(reset.kind, at)
        case _ if isinstance(event, DeliveryEvent):
            yield from _delivery_edits(event, at)


def _delivery_edits(event: DeliveryEvent, at: int) -> Iterator[Edit]:
    changes: dict[str, object]
    match event:
        case MessageQueued(message_id, blocks, _, fence, fingerprint, origin):
            yield Put(
                message_item_id(message_id),
                None,
                Message("user", blocks, origin=origin, delegation=event.delegation),
            )
            yield Submission(message_id, fence, fingerprint, "pending", None, None, at, None)
            return
        case AttemptBegan(fence=fence):
            changes = {"fence": fence}
        case MessagesMoved(shown=shown, recovered=recovered) if shown:
            changes = {"dispatch_state": shown} | _marked(recovered)
        case MessagesAccepted(message_ids, provider_item_id, turn_id, recovered):
            yield from (Revise(message_item_id(each), {}, turn_id) for each in message_ids)
            changes = {"dispatch_state": "accepted", "provider_item_id": provider_item_id}
            changes |= {"resolved_at": at} | _marked(recovered)
        case MessagesRejected(reason=reason):
            changes = {"dispatch_state": "rejected", "reason": reason, "resolved_at": at}
        case _:
            return
    yield from (ReviseSubmission(message_id, changes) for message_id in event.message_ids)


def _marked(recovered: bool) -> dict[str, object]:
    return {"recovered": True} if recovered else {}


def _lifecycle(item_id: str, turn: Turn) -> Put:
    status = turn_status(turn, "The agent was lost while the host was down")
    return Put(item_id, turn.turn_id, status, recovered=turn.state == "unverifiable")
