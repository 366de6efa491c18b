"""Finding streams by the rows that their slices derive, without reading the others."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from moorage.events.decider.goals.continuation import limit_alarm
from moorage.events.model import effects
from moorage.events.model.stream import ALARMS, DIRECTORY, GUARDED, PARENT, TITLE, WORKING, Row
from moorage.events.projections.summary import Summary
from moorage.storage import schema
from moorage.storage.tables import Transaction, number

# LMDB takes no longer key. Texts that agree up to here find each other, so readers check again.
MAX_TEXT_BYTES = 400


class Entry(NamedTuple):
    text: str
    stream: bytes
    address: str


def _start(name: str, text: str) -> bytes:
    return f"{name}\0".encode() + text.encode()[:MAX_TEXT_BYTES]


def _key(row: Row, stream: int) -> bytes:
    return _start(*row) + b"\0" + number(stream)


def update(txn: Transaction, stream: int, address: str, before: set[Row], after: set[Row]) -> None:
    if before != after:
        old, new = ({_key(row, stream) for row in rows} for rows in (before, after))
        for key in old - new:
            txn.delete(schema.INDEX, key)
        for key in new - old:
            txn.put(schema.INDEX, key, address)


def find(txn: Transaction, name: str, text: str) -> list[str]:
    """The addresses with that text, oldest stream first."""
    return [address for _, address in _scan(txn, _start(name, text) + b"\0")]


def starting_with(txn: Transaction, name: str, text: str) -> Iterator[str]:
    return (address for _, address in _scan(txn, _start(name, text)))


def texts(txn: Transaction, name: str, text: str = "", start: str = "") -> Iterator[Entry]:
    """Those whose text begins with `text`, in order, upwards from `text + start`."""
    skipped = len(_start(name, ""))
    for key, address in _scan(txn, _start(name, text), start.encode()):
        yield Entry(key[skipped:-9].decode(), key[-8:], address)


def alarms(txn: Transaction) -> Iterator[tuple[effects.Alarm, str]]:
    """Earliest first, each with its stream's address."""
    start = _start(ALARMS, "")
    for key, address in _scan(txn, start):
        at_ms, _, alarm_id = key[len(start) : -9].decode().partition(" ")
        yield effects.Alarm(alarm_id, int(at_ms)), address


def _scan(txn: Transaction, start: bytes, more: bytes = b"") -> Iterable[tuple[bytes, str]]:
    if txn.has(schema.INDEX) and txn.need(schema.META, b"format") > 1:
        return txn.scan(schema.INDEX, start, more)
    # A store of format 1, which is only being read.
    entries = (
        (_key(each, row.stream), key.decode())
        for key, row in txn.scan(schema.SESSIONS)
        for each in rows_of(row.summary)
    )
    return sorted(
        entry for entry in entries if entry[0].startswith(start) and entry[0] >= start + more
    )


def rows_of(summary: Summary) -> set[Row]:
    """What format 2 began with, for a session whose state is not at hand."""
    own, goal = summary.session, summary.session.goal
    rows = {Row(GUARDED, short_id) for short_id, _ in summary.guarded}
    rows |= {Row(PARENT, own.parent_session_id.lower())} if own.parent_session_id else set()
    rows |= {Row(TITLE, own.title.casefold())} if own.title else set()
    if own.source != "guardian":
        needed = (own.cwd, own.clone.path if own.clone else None)
        rows |= {Row(DIRECTORY, f"{path}/") for path in needed if path}
        # A check that outlasts its goal is no work, and a row too many would never be removed.
        is_sure = goal is None or goal.check is None
        is_at_work = (own.status.type == "active" and is_sure) or (goal and goal.status == "active")
        if is_at_work and not own.status.active_flags:
            above = summary.lineage if own.source == "task" else ()
            rows.add(Row(WORKING, (*above, own.session_id)[0].lower()))
    if goal and goal.resumes_at:
        rows.add(limit_alarm(goal.updated_at, goal.resumes_at).row)
    return rows
