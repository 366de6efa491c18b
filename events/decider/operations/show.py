"""How operations are shown."""

from __future__ import annotations

from moorage.events.decider.operations.types import OperationEvent
from moorage.events.decider.schema import Commit
from moorage.events.model.operation import OperationOpened, OperationSettled
from moorage.events.model.show import Cause, Show, Story, Told


def words(event: OperationEvent, story: Story) -> Told:
    match event:
        case OperationOpened(kind="ensure"):
            return Told("person", "agent", "asks for a new agent process")
        case OperationSettled(refusal=refusal) if refusal:
            return Told("host", "session", f"refuses the request: {refusal.message}", True)
    return Told("host", "session", None)


def cause(event: OperationEvent, commit: Commit) -> Cause | None:
    if isinstance(event, OperationOpened):
        return None
    return lambda e: isinstance(e, OperationOpened) and e.operation.id == event.operation_id


SHOW = Show(OperationEvent, words, cause)
