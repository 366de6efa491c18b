"""A request that may be sent again, and must then act once."""

from __future__ import annotations

from typing import Any, Literal

from moorage.events.model import envelope
from moorage.events.model.base import Value
from moorage.events.model.refusals import Refusal


class IdempotencyKey(Value, frozen=True):
    """Digests of a client's key (with its scope) and of the content that the key stands for."""

    key: str
    content: str


class Operation(Value, frozen=True):
    """One that `is_hosts` is tried until it is done, so the ledger holds it to no age or count.

    If it `is_keyed`, its `client_id` starts with the key that the host has checked.
    """

    id: str
    client_id: str
    fingerprint: str
    expected_fence: int | None
    key: IdempotencyKey | None = None
    is_hosts: bool = False
    is_keyed: bool = False

    @property
    def sender(self) -> str | None:
        return self.client_id if self.is_keyed else None


def hosts_operation(client_id: str, at_ms: int, *cause: str) -> Operation:
    """The same for the same cause, so that a repeat after a crash acts once."""
    own = envelope.digest(cause)[:32]
    return Operation(f"{at_ms:013}-{own}", client_id, own, None, is_hosts=True)


class Once(Value, frozen=True):
    """A command that the ledger lets act only once. Its result is recorded."""

    operation: Operation


# A workflow has steps of its own, which go on while the session closes.
OperationKind = Literal["create", "ensure", "send", "other", "workflow"]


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
