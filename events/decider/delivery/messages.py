"""Where each message stands, folded from the events."""

from __future__ import annotations

from collections.abc import Iterable

from msgspec.structs import replace

from moorage.events.decider.agent_process.types import AgentEnded
from moorage.events.decider.context.types import ContextWasReset
from moorage.events.decider.delivery.types import (
    CONTINUATION_ID,
    NO_FAILURES,
    Attempt,
    AttemptBegan,
    AttemptEnded,
    AttemptTimedOut,
    Delivery,
    DeliveryResumed,
    Lapse,
    Lookup,
    LookupBegan,
    LookupEnded,
    MessageQueued,
    MessagesAccepted,
    MessagesMoved,
    MessagesRejected,
    Outgoing,
    Stage,
)
from moorage.events.decider.fallback.types import AgentReplaced
from moorage.events.decider.goals.types import GoalChanged
from moorage.events.decider.queue.types import TaskRetried
from moorage.events.decider.rewinding.types import RewindStepped
from moorage.events.decider.schema import Event
from moorage.events.decider.turns.types import InterruptRequested, TurnEnded, TurnStarted
from moorage.events.model.items import Turn

MAX_UNCONFIRMED_KEPT = 128


def evolve(delivery: Delivery, event: Event, at: int) -> Delivery:
    match event:
        case MessageQueued(message_id, blocks, queue):
            tool = event.delegation.tool if event.delegation else None
            message = Outgoing(message_id, blocks, queue, tool=tool, command=event.command)
            message = replace(message, lapses=event.lapses, code_review=event.code_review)
            is_busy = delivery.in_turn or _at(delivery, "waiting") or delivery.attempt
            failure = delivery.failure if is_busy or event.origin == "host" else None
            return replace(delivery, messages=(*delivery.messages, message), failure=failure)
        case AttemptBegan(attempt_id, ids, _, steer_turn_id, with_context):
            sent = _changed(delivery, ids, stage="sent", lead=ids[0], with_context=with_context)
            return replace(sent, attempt=Attempt(attempt_id, ids, steer_turn_id))
        case AttemptTimedOut() if delivery.attempt:
            return replace(delivery, attempt=replace(delivery.attempt, timed_out=True))
        case AttemptEnded(busy):
            refused = delivery.busy_refusals + 1 if busy else 0
            ended = replace(delivery, attempt=None, paused=busy, busy_refusals=refused)
            return replace(ended, pauses=delivery.pauses + busy)
        case DeliveryResumed():
            return replace(delivery, paused=False)
        case LookupBegan(lookup_id, ids):
            return replace(delivery, lookup=Lookup(lookup_id, ids))
        case LookupEnded():
            return replace(delivery, lookup=None)
        case MessagesMoved():
            return _moved(delivery, event)
        case MessagesAccepted(ids, unsaved=unsaved):
            carried = any(m.with_context for m in delivery.messages if m.id in ids)
            delivered = delivery.context_delivered or carried
            kept = _changed(delivery, ids, stage="unsaved", accepted=True, unknown=False)
            return replace(
                kept if unsaved else _dropped(delivery, ids), context_delivered=delivered
            )
        case MessagesRejected(ids, reason):
            failure = None if reason in NO_FAILURES else reason
            return replace(_dropped(delivery, ids), failure=delivery.failure or failure)
        case TurnStarted():
            return replace(delivery, in_turn=True)
        case InterruptRequested():
            return _lapsed(delivery, "turn_end", "cut_short")
        case GoalChanged():
            stale = ids_of(m for m in delivery.messages if m.id.startswith(CONTINUATION_ID))
            return _changed(delivery, stale, lapsed=True)
        case TurnEnded(turn=turn):
            failure = delivery.failure or _failure(turn)
            delivery = replace(_lapsed(delivery, "turn_end"), in_turn=False, failure=failure)
            delivery = delivery if turn.outcome == "success" else _lapsed(delivery, "cut_short")
            saved = _dropped(delivery, _at(delivery, "unsaved"))
            return _changed(saved, _at(delivery, "steered"), stage="doubtful")
        case AgentEnded(error):
            if error is not None:
                delivery = _changed(delivery, _at(delivery, "unsaved"), stage="doubtful")
            return replace(delivery, attempt=None, lookup=None, paused=False, busy_refusals=0)
        case ContextWasReset(reset=reset) if reset.kind == "clear":
            return replace(delivery, context_delivered=False)
        case TaskRetried():
            return replace(delivery, failure=None)
        case RewindStepped("restoring") | AgentReplaced():
            return replace(delivery, context_delivered=False, failure=None)
    return delivery


def _failure(turn: Turn) -> str | None:
    if turn.state == "unverifiable":
        return "Its turn was lost with the agent."
    return turn.error.message if turn.error else None


def _lapsed(delivery: Delivery, *why: Lapse) -> Delivery:
    return _changed(delivery, ids_of(m for m in delivery.messages if m.lapses in why), lapsed=True)


def _at(delivery: Delivery, stage: Stage) -> tuple[str, ...]:
    return ids_of(message for message in delivery.messages if message.stage == stage)


def _moved(delivery: Delivery, event: MessagesMoved) -> Delivery:
    if event.stage == "saved":
        return _dropped(delivery, event.message_ids)
    delivery = _changed(delivery, event.message_ids, stage=event.stage)
    if event.shown:
        delivery = _changed(
            delivery, event.message_ids, unknown=event.shown == "unknown", accepted=False
        )
    if event.stage == "unconfirmed":
        delivery = _changed(delivery, event.message_ids, blocks=())
        delivery = _dropped(delivery, _at(delivery, "unconfirmed")[:-MAX_UNCONFIRMED_KEPT])
    return delivery


def _changed(delivery: Delivery, ids: tuple[str, ...], **changes: object) -> Delivery:
    messages = tuple(replace(m, **changes) if m.id in ids else m for m in delivery.messages)
    return replace(delivery, messages=messages)


def _dropped(delivery: Delivery, ids: tuple[str, ...]) -> Delivery:
    return replace(delivery, messages=tuple(m for m in delivery.messages if m.id not in ids))


def ids_of(messages: Iterable[Outgoing]) -> tuple[str, ...]:
    return tuple(message.id for message in messages)
