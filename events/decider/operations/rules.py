"""Clients' operations, from their admission to their one recorded result."""

from __future__ import annotations

from typing import Any

import msgspec

from moorage.events.decider.operations import show
from moorage.events.decider.operations.types import OpenOperation
from moorage.events.decider.schema import Draft, Event, State
from moorage.events.model import refusals
from moorage.events.model import slice as slices
from moorage.events.model.base import Shape
from moorage.events.model.operation import (
    Operation,
    OperationKind,
    OperationOpened,
    OperationSettled,
)
from moorage.events.model.refusals import Refusal
from moorage.events.model.slice import Slice


def begin(draft: Draft, operation: Operation, kind: OperationKind) -> None:
    draft.emit(OperationOpened(operation, kind, draft.state.process.fence))


def settle(draft: slices.Draft[Any, Any], operation_id: str, outcome: Shape | None) -> None:
    if isinstance(outcome, Refusal):
        draft.emit(OperationSettled(operation_id, refusal=outcome))
    else:
        draft.emit(OperationSettled(operation_id, value=msgspec.to_builtins(outcome)))


def done(draft: Draft, operation: Operation, value: Shape) -> None:
    begin(draft, operation, "other")
    settle(draft, operation.id, value)


def acknowledge(draft: slices.Draft[Any, Any], operation: Operation) -> None:
    """For a kind of stream that has no fence, and is done with a command at once."""
    draft.emit(OperationOpened(operation, "other", 0))
    settle(draft, operation.id, None)


def workflows(state: State) -> list[str]:
    return [operation.id for operation in state.operations if operation.kind == "workflow"]


def awaits_new_agent(state: State) -> bool:
    return any(
        operation.kind in ("create", "ensure") and operation.fence == state.process.fence
        for operation in state.operations
    )


def react(draft: Draft) -> None:
    for operation in draft.state.operations:
        state = draft.state
        if operation.kind == "send" and _send_has_answer(draft, operation.id):
            settle(draft, operation.id, None)
        elif operation.kind == "workflow" and state.process.phase == "unproved":
            settle(draft, operation.id, refusals.unproved_but_recorded(state.process.error))
        elif operation.kind in ("create", "ensure"):
            waits = operation.kind == "create" and state.process.delay is not None
            lacks_start = state.checkpoints.is_starting or state.rewinding.inheriting
            is_ready = state.process.phase == "ready" and not lacks_start
            if (is_ready or waits) and state.process.fence > operation.fence:
                settle(draft, operation.id, None)
            elif refusal := _attach_failure(state, operation):
                settle(draft, operation.id, refusal)


def _attach_failure(state: State, operation: OpenOperation) -> Refusal | None:
    agent = state.process
    if agent.phase == "unproved":
        return refusals.ownership_unknown(agent.error)
    if agent.phase != "none":
        return None
    if state.lifecycle.hold == "shutdown":
        return refusals.SHUTTING_DOWN
    if state.lifecycle.hold is not None:
        return Refusal(refusals.CONFLICT, "The session was closed meanwhile.")
    if agent.fence == operation.fence:
        return None
    if operation.kind == "ensure" and not agent.end_seen:
        message = "The host and the new agent were both lost during the takeover."
        return Refusal(refusals.OPERATION_UNKNOWN, message)
    return Refusal(refusals.PROVIDER_UNAVAILABLE, agent.error or "The agent did not start.")


def _send_has_answer(draft: Draft, message_id: str) -> bool:
    """A send is answered once the agent has spoken, or the wait has no deadline."""
    state = draft.state
    message = next((m for m in state.delivery.messages if m.id == message_id), None)
    if message is None or message.unknown or message.stage not in ("waiting", "sent"):
        return True
    # An agent is promised no more than that it is stored.
    if message.tool or state.process.delay or state.queue.waiting_since is not None:
        return True
    if message.stage == "sent":
        return False
    if state.lifecycle.hold or state.context.command or state.process.phase == "unproved":
        return True
    turn, attempt = state.turns.open, state.delivery.attempt
    if state.bindings.reload and not message.queue:
        return False  # which has a deadline, and may refuse it
    if turn is None and state.bindings.lets_input_go and draft.gate("turn"):
        return True
    if (attempt and attempt.timed_out) or (turn and (turn.interrupt or not turn.steerable)):
        return True
    return bool(turn or attempt) and (message.queue or not state.lifecycle.can.steer)


def evolve(
    operations: tuple[OpenOperation, ...], event: Event, at: int
) -> tuple[OpenOperation, ...]:
    match event:
        case OperationOpened(operation, kind, fence):
            return (*operations, OpenOperation(operation.id, kind, fence))
        case OperationSettled(operation_id):
            return tuple(other for other in operations if other.id != operation_id)
    return operations


SLICE = Slice[State](
    "operations", evolve, react=react, keeps_awake=lambda state: state.operations, show=show.SHOW
)


# For every other kind, so that it can be told things.
SHOWN = Slice[Any](show=show.SHOW)
