"""Who works and who is next, read from the index. None of it grows with the length of the queue."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from moorage.events.decider.queue import line
from moorage.events.decider.queue.line import Claim, Room
from moorage.events.model.stream import PAUSED, READY, WORKING
from moorage.events.model.tasks import Limits
from moorage.storage import index, quotas, schema
from moorage.storage.tables import Transaction

_AFTER_ANY_RANK = "~"


def is_paused(txn: Transaction) -> bool:
    return bool(index.find(txn, PAUSED, ""))


def claim(txn: Transaction, key: str) -> Claim:
    """A thread may outlive its root, and then still takes one slot."""
    row = txn.get(schema.SESSIONS, key.encode())
    return line.claim_of(row.summary.session) if row else Claim(key, "", None)


def working(txn: Transaction) -> list[str]:
    return list(dict.fromkeys(entry.text for entry in index.texts(txn, WORKING)))


def room(txn: Transaction, limits: Limits, now_ms: int) -> Room:
    claims = {key: claim(txn, key) for key in working(txn)}
    return Room(limits, is_paused(txn), claims, quotas.spent_accounts(txn, now_ms))


def candidates(txn: Transaction, room: Room, left_out: Collection[str]) -> Iterator[Claim]:
    """Those whose threads work already, and then the head of each lane, in the queue's order."""
    for key in (each for each in room.working if each not in left_out):
        row = txn.get(schema.SESSIONS, key.encode())
        task = row.summary.session.task if row else None
        if task and task.waiting_since is not None and not task.after:
            yield room.working[key]
    heads, start = [], ""
    while head := next(
        (e for e in index.texts(txn, READY, "", start) if e.address not in left_out), None
    ):
        heads.append((head.text[line.LANE_CHARS :], head.stream, head.address))
        start = head.text[: line.LANE_CHARS] + _AFTER_ANY_RANK
    yield from (claim(txn, key) for _, _, key in sorted(heads))
