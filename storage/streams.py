"""Which stream has which address."""

from __future__ import annotations

from moorage.events.decider.kinds import SESSION, kind_of
from moorage.storage import schema
from moorage.storage.tables import Transaction


def number_of(txn: Transaction, address: str) -> int | None:
    if kind_of(address) is not SESSION:
        return txn.get(schema.STREAMS, address.encode()) if txn.has(schema.STREAMS) else None
    row = txn.get(schema.SESSIONS, address.encode())
    return row.stream if row else None


def awake(txn: Transaction) -> list[str]:
    return [address for _, address in txn.scan(schema.AWAKE)]


def host_wide(txn: Transaction) -> dict[str, int]:
    rows = txn.scan(schema.STREAMS) if txn.has(schema.STREAMS) else ()
    return {address.decode(): stream for address, stream in rows}
