"""The state, events and inputs of operations."""

from __future__ import annotations

from moorage.events.model.base import Value
from moorage.events.model.operation import OperationKind, OperationOpened, OperationSettled

OperationEvent = OperationOpened | OperationSettled


class OpenOperation(Value, frozen=True):
    id: str
    kind: OperationKind
    fence: int
