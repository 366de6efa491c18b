"""Occasions for a notification, numbered across sessions, and how far each destination has got.

An occasion is written with the commit that gave it, so no crash can come between the two.
"""

from __future__ import annotations

from itertools import islice

from moorage.events.projections.notifications import Occasion
from moorage.storage.schema import NOTIFIED, OUTBOX
from moorage.storage.tables import Transaction, hashed, number

KEPT = 10_000


def last(txn: Transaction) -> int:
    return int.from_bytes(txn.last_key(OUTBOX) or b"")


def add(txn: Transaction, occasion: Occasion) -> None:
    own = last(txn) + 1
    txn.put(OUTBOX, number(own), occasion)
    if own > KEPT:
        txn.delete(OUTBOX, number(own - KEPT))


def add_once(txn: Transaction, occasion: Occasion) -> None:
    same = (occasion.kind, occasion.session_id, occasion.item_id)
    if not any((e.kind, e.session_id, e.item_id) == same for _, e in txn.scan_back(OUTBOX)):
        add(txn, occasion)


def after(txn: Transaction, reached: int, limit: int) -> list[tuple[int, Occasion]]:
    entries = islice(txn.scan(OUTBOX, start=number(reached + 1)), limit)
    return [(int.from_bytes(key), occasion) for key, occasion in entries]


def reached(txn: Transaction, destination: str) -> int:
    return txn.need(NOTIFIED, hashed(destination))


def advance(txn: Transaction, destination: str, to: int) -> None:
    txn.put(NOTIFIED, hashed(destination), to)


def keep_destinations(txn: Transaction, destinations: tuple[str, ...]) -> None:
    """A new one hears of nothing earlier. Their URLs are secrets, so only digests are stored."""
    known, wanted = {key for key, _ in txn.raw(NOTIFIED)}, set(map(hashed, destinations))
    for key in known - wanted:
        txn.delete(NOTIFIED, key)
    for key in wanted - known:
        txn.put(NOTIFIED, key, last(txn))
