"""The operation ledger: which operations and idempotency keys the host has already taken on."""

from __future__ import annotations

from itertools import islice, takewhile

import msgspec

from moorage.events.model import envelope, refusals
from moorage.events.model.operation import Operation, SpentOperation
from moorage.events.model.refusals import Refusal
from moorage.storage import streams
from moorage.storage.schema import (
    CLIENTS,
    EXPIRY,
    KEYS,
    LEDGER,
    OPERATIONS,
    KeyRow,
    LedgerRow,
    OperationRow,
)
from moorage.storage.tables import Transaction, hashed, number

DEFAULT_CAPACITY = 100_000
PRUNED_PER_COMMIT = 64


class Entered(msgspec.Struct, frozen=True):
    """Where to find an operation's result once it has one."""

    address: str
    stream: int
    operation_id: str
    replayed: bool


def admit(
    txn: Transaction, address: str, operation: Operation, now_ms: int, capacity: int
) -> Entered | Refusal | None:
    """None for an operation that is new and may go ahead."""
    if refusal := envelope.check_form(operation.id):
        return refusal
    if known := _known(txn, address, operation.id):
        stream, fingerprint = known
        if fingerprint != operation.fingerprint:
            message = "That clientOperationId was used for another request."
            return Refusal(refusals.OPERATION_CONFLICT, message)
        return Entered(address, stream, operation.id, replayed=True)
    if operation.is_hosts:
        return None
    if refusal := envelope.check_new(operation.id, now_ms):
        return refusal
    if operation.key and (keyed := txn.get(KEYS, hashed(operation.key.key))):
        if keyed.content != operation.key.content:
            message = "That idempotency key was used for other content."
            return Refusal(refusals.OPERATION_CONFLICT, message)
        return Entered(keyed.session_key, keyed.stream, keyed.operation_id, replayed=True)
    if _is_full(txn, operation.client_id, now_ms, capacity):
        message = f"This client has made {capacity} operations in the last 24 hours."
        return Refusal(refusals.CAPACITY, message, retryable=True)
    return None


def knows(txn: Transaction, address: str, operation_id: str) -> bool:
    return _known(txn, address, operation_id) is not None


def _known(txn: Transaction, address: str, operation_id: str) -> tuple[int, str] | None:
    if entry := txn.get(LEDGER, operation_id.encode()):
        return entry.stream, entry.fingerprint
    # A clock that jumped ahead and back may have expired the entry early. The stream remembers.
    stream = streams.number_of(txn, address)
    if stream and (own := txn.get(OPERATIONS, operation_key(stream, operation_id))):
        return stream, own.operation.fingerprint
    return None


def _is_full(txn: Transaction, client_id: str, now_ms: int, capacity: int) -> bool:
    if (txn.get(CLIENTS, hashed(client_id)) or 0) < capacity:
        return False
    expired = takewhile(lambda entry: entry[0] < number(now_ms), txn.scan(EXPIRY))
    return all(owner != client_id for _, owner in expired)


def operation_key(stream: int, operation_id: str) -> bytes:
    return number(stream) + operation_id.encode()


def enter(txn: Transaction, address: str, stream: int, row: OperationRow) -> None:
    operation = row.operation
    txn.put(OPERATIONS, operation_key(stream, operation.id), row)
    remember(txn, stream, SpentOperation(operation, row.arrived_at))
    # A rebuild goes stream by stream, so it can meet a refused use after the one that counts.
    if operation.key and txn.get(KEYS, hashed(operation.key.key)) is None:
        keyed = KeyRow(address, stream, operation.id, operation.key.content)
        txn.put(KEYS, hashed(operation.key.key), keyed)


def remember(txn: Transaction, stream: int, spent: SpentOperation) -> None:
    operation, key = spent.operation, spent.operation.id.encode()
    if txn.get(LEDGER, key) is None:
        until = envelope.kept_until(operation.id, spent.arrived_at)
        txn.put(LEDGER, key, LedgerRow(stream, operation.fingerprint, operation.client_id, until))
        txn.put(EXPIRY, number(until) + key, operation.client_id)
        _count(txn, operation.client_id, 1)


def withdraw(txn: Transaction, stream: int, operation: Operation) -> None:
    """Frees the id and key of an operation that was refused after it had been entered."""
    txn.delete(OPERATIONS, operation_key(stream, operation.id))
    release_key(txn, stream, operation)
    entry = txn.get(LEDGER, operation.id.encode())
    if entry and entry.stream == stream:
        _forget(txn, number(entry.kept_until) + operation.id.encode(), entry.client_id)


def release_key(txn: Transaction, stream: int, operation: Operation) -> None:
    if operation.key:
        keyed = txn.get(KEYS, hashed(operation.key.key))
        if keyed and keyed.stream == stream:
            txn.delete(KEYS, hashed(operation.key.key))


def prune(txn: Transaction, now_ms: int, limit: int | None = PRUNED_PER_COMMIT) -> None:
    expired = takewhile(lambda entry: entry[0] < number(now_ms), txn.scan(EXPIRY))
    for key, client_id in list(islice(expired, limit)):
        _forget(txn, key, client_id)


def _forget(txn: Transaction, expiry_key: bytes, client_id: str) -> None:
    txn.delete(EXPIRY, expiry_key)
    txn.delete(LEDGER, expiry_key[8:])
    _count(txn, client_id, -1)


def _count(txn: Transaction, client_id: str, change: int) -> None:
    key = hashed(client_id)
    if count := (txn.get(CLIENTS, key) or 0) + change:
        txn.put(CLIENTS, key, count)
    else:
        txn.delete(CLIENTS, key)
