"""The book of spending: every charge, the sums that caps go by, and the caps themselves.

It is written in the transaction of the commit that it comes from, so no crash sets them apart.
"""

from __future__ import annotations

from collections.abc import Iterator
from datetime import date, datetime, time, timedelta

from msgspec.structs import replace

from moorage.events.decider.caps.types import BatchJoined, CapNeared, CapSet, HaltTold
from moorage.events.decider.schema import Commit, State
from moorage.events.model import envelope
from moorage.events.model.caps import Cap, Pot
from moorage.events.model.spending import Spending, total_usd
from moorage.events.projections import charges
from moorage.events.projections.notifications import Occasion
from moorage.storage.schema import BOOK, CAP_NOTICES, CAPS, SUMS, CapRow
from moorage.storage.tables import Transaction, number

# Every zone's day begins on one, so the sums hold wherever the host is moved.
QUARTER_HOUR_MS = 15 * 60 * 1000
_BY_TIME = b"time:"


def project(txn: Transaction, stream: int, commit: Commit, state: State) -> None:
    for event in commit.events:
        if isinstance(event, CapSet):
            pot = Pot(event.scope, event.key)
            if commit.at >= (row := cap_row(txn, pot)).set_at:
                txn.put(CAPS, pot.name.encode(), replace(row, usd=event.usd, set_at=commit.at))
        elif isinstance(event, BatchJoined):
            pot = Pot("session", state.identity.slot)
            txn.put(CAPS, pot.name.encode(), replace(cap_row(txn, pot), batch=event.key))
    for place, line in enumerate(charges.lines(commit, state)):
        enter(txn, number(commit.at, stream, commit.position, place), line)


def enter(txn: Transaction, key: bytes, line: Spending) -> None:
    line = replace(line, batch=cap_row(txn, Pot("session", line.root)).batch)
    if txn.put_new(BOOK, key, line):
        _count(txn, key, line)


def recount(txn: Transaction) -> None:
    """Makes the sums, in a store that has the book and none of them."""
    for key, line in txn.scan(BOOK):
        _count(txn, key, line)


def _count(txn: Transaction, key: bytes, line: Spending) -> None:
    if not line.charge.usd:
        return
    quarter = _BY_TIME + number(int.from_bytes(key[:8]) // QUARTER_HOUR_MS)
    for own in (quarter, *(pot.name.encode() for pot in _pots(line.root, line.batch))):
        txn.put(SUMS, own, total_usd(txn.get(SUMS, own) or 0, line.charge.usd))


def start_afresh(txn: Transaction, slot: str) -> None:
    """For a new session, which may have the id of a deleted one."""
    key = Pot("session", slot).name.encode()
    txn.delete(CAPS, key)
    txn.delete(SUMS, key)


def _pots(slot: str, batch: str | None) -> Iterator[Pot]:
    yield Pot("session", slot)
    if batch:
        yield Pot("batch", batch)


def cap_row(txn: Transaction, pot: Pot) -> CapRow:
    return (txn.get(CAPS, pot.name.encode()) if txn.has(CAPS) else None) or CapRow()


def spent_in(txn: Transaction, pot: Pot) -> float:
    if not txn.has(SUMS):
        return 0
    if pot.scope != "day":
        return txn.get(SUMS, pot.name.encode()) or 0
    day, usd = date.fromisoformat(pot.key), 0.0
    first, end = (
        _BY_TIME + number(start_of(day + timedelta(n)) // QUARTER_HOUR_MS) for n in (0, 1)
    )
    for key, more in txn.scan(SUMS, _BY_TIME, first.removeprefix(_BY_TIME)):
        if key >= end:
            break
        usd += more
    return total_usd(usd)


def start_of(day: date) -> int:
    return int(datetime.combine(day, time()).timestamp()) * 1000


def day_of(at_ms: int) -> Pot:
    return Pot("day", date.fromtimestamp(at_ms / 1000).isoformat())


def caps_on(txn: Transaction, slot: str, daily_usd: float | None, now_ms: int) -> list[Cap]:
    """Those that a session on that slot is under, narrowest first."""
    own = cap_row(txn, Pot("session", slot))
    limits = (
        {pot: cap_row(txn, pot).usd for pot in _pots(slot, own.batch)} if own != CapRow() else {}
    )
    limits |= {} if daily_usd is None else {day_of(now_ms): daily_usd}
    return [Cap(*pot, usd, spent_in(txn, pot)) for pot, usd in limits.items() if usd is not None]


def _notice_key(what: str) -> bytes:
    return envelope.digest(what).encode()


def _warning(cap: Cap) -> str:
    return f"near {cap.pot.name} {cap.usd}"


def has_warned(txn: Transaction, cap: Cap) -> bool:
    return txn.get(CAP_NOTICES, _notice_key(_warning(cap))) is not None


def notices(txn: Transaction, commit: Commit, state: State) -> Iterator[Occasion]:
    """One for each cap that is near or reached, however many sessions are under it."""
    for event in commit.events:
        if isinstance(event, CapNeared | HaltTold) and not state.identity.is_reviewer:
            what = _warning(event.cap) if isinstance(event, CapNeared) else event.halt.name
            if txn.put_new(CAP_NOTICES, _notice_key(what), commit.at):
                yield Occasion("needs_person", state.identity.session_id, event.item_id, commit.at)
