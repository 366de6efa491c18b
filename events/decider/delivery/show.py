"""How messages on their way are shown."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.events.decider.agent_process.show import ends_agent
from moorage.events.decider.agent_process.types import AgentEnded
from moorage.events.decider.context.types import CommandEnded
from moorage.events.decider.delivery.types import (
    AttemptBegan,
    AttemptTimedOut,
    DeliveryEvent,
    LookupBegan,
    LookupEnded,
    MessageQueued,
    MessagesAccepted,
    MessagesMoved,
    MessagesRejected,
)
from moorage.events.decider.goals.types import GoalChanged
from moorage.events.decider.guardian.types import DenialOverridden, DutyBegan, ReviewEnded
from moorage.events.decider.lifecycle.types import Create
from moorage.events.decider.queue.types import TaskAdded
from moorage.events.decider.schema import Commit
from moorage.events.decider.turns.show import step_of
from moorage.events.model.edits import Edit, Put, Revise, ReviseSubmission, message_item_id
from moorage.events.model.items import Message, text_of
from moorage.events.model.pages import Submission
from moorage.events.model.show import AllOf, Cause, Party, Show, Story, Told, latest
from moorage.events.model.stream import Restored
from moorage.events.text.cutting import clip


def words(event: DeliveryEvent, story: Story) -> Told:
    ids = getattr(event, "message_ids", ())
    first = story.subjects.get(ids[0]) if ids else None
    which = f'"{first[0]}"' if first else "the message"
    which += f" and {len(ids) - 1} more" if len(ids) > 1 else ""
    match event:
        case MessageQueued(message_id, blocks, queue):
            story.remember(message_id, clip(text_of(blocks), 30))
            party: Party = "person" if event.origin in (None, "task") else "host"
            return Told(party, "message", f"{'queues' if queue else 'sends'}: {text_of(blocks)}")
        case AttemptBegan(fence=fence, steer_turn_id=steered):
            how = "steers the turn with" if steered else "hands over"
            return Told("host", "message", f"{how} {which} (fence {fence})")
        case MessagesAccepted(recovered=recovered):
            return Told("agent", "message", f"{'had' if recovered else 'accepts'} {which}")
        case MessagesRejected(reason=reason):
            return Told("host", "message", f"gives up on {which}: {reason}", True)
        case MessagesMoved(shown="unknown"):
            return Told("host", "message", f"cannot tell whether {which} arrived", True)
        case MessagesMoved(stage="waiting"):
            return Told("host", "message", f"will send {which} again: the agent does not have it")
        case LookupBegan():
            return Told("host", "message", f"looks for {which} in the agent's history")
        case AttemptTimedOut():
            return Told("host", "message", "has had no reply from the agent in time", True)
    return Told("host", "message", None)


def cause(event: DeliveryEvent, commit: Commit) -> Cause | None:
    match event:
        case MessageQueued(origin="goal") | MessageQueued(lapses="turn_end"):
            return latest(GoalChanged)
        case MessageQueued(message_id) if message_id.startswith("compacted"):
            return latest(CommandEnded)
        case MessageQueued() if isinstance(commit.input, Create) and commit.input.task:
            return latest(TaskAdded)
        case MessageQueued(origin="host"):
            return latest(ReviewEnded, DenialOverridden, DutyBegan)
        case MessageQueued():
            return None
        case MessagesMoved() if isinstance(commit.input, Restored):
            return None
        case MessagesMoved() | MessagesRejected() if ends_agent(commit):
            return latest(AgentEnded)
        case AttemptBegan(message_ids=ids):
            return AllOf(step_of(each, MessageQueued, MessagesMoved) for each in ids)
        case LookupBegan(message_ids=ids):
            return step_of(ids[0], MessagesMoved, AttemptBegan)
        case MessagesMoved(ids) | MessagesAccepted(ids) | MessagesRejected(ids):
            return step_of(ids[0], AttemptBegan, LookupBegan)
        case LookupEnded():
            return latest(LookupBegan)
    return latest(AttemptBegan)


def edits(event: DeliveryEvent, at: int) -> Iterator[Edit]:
    changes: dict[str, object]
    match event:
        case MessageQueued(message_id, blocks, _, fence, fingerprint, origin):
            yield Put(
                message_item_id(message_id),
                None,
                Message(
                    "user",
                    blocks,
                    origin=origin,
                    delegation=event.delegation,
                    sent_by=event.sent_by,
                ),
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


SHOW = Show(DeliveryEvent, words, cause, edits)
