"""A request that may be sent again, and must then act once."""

from __future__ import annotations

from typing import Any, Literal

from moorage.events.model.base import Value
from moorage.events.model.refusals import Refusal


class IdempotencyKey(Value, frozen=True):
    """Digests of a client's key (with its scope) and of the content that the key stands for."""

    key: str
    content: str


class Operation(Value, frozen=True):
    id: str
    client_id: str
    fingerprint: str
    expected_fence: int | None
    key: IdempotencyKey | None = None


OperationKind = Literal["create", "ensure", "send", "other"]


class SpentOperation(Value, frozen=True):
    operation: Operation
    arrived_at: int


class OperationOpened(Value, frozen=True, tag="operation.opened"):
    operation: Operation
    kind: OperationKind
    fence: int


class OperationSettled(Value, frozen=True, tag="operation.settled"):
    """`value` is the result as JSON, where the decider knows it; else the store adds it."""

    operation_id: str
    value: Any = None
    refusal: Refusal | None = None
