"""Reading the queue: what waits and for what, and how a batch stands."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.events.decider.queue import line
from moorage.events.decider.queue.types import QUEUE_ADDRESS, PrerequisiteChanged
from moorage.events.decider.schema import QueueState
from moorage.events.model.identity import Prerequisite
from moorage.events.model.session import Session
from moorage.events.model.stream import AFTER, BATCH, BATCH_OPEN, BATCH_UNTOLD, QUEUED, TASK_KEY
from moorage.events.model.tasks import InLine, Limits, Pause
from moorage.events.text.wording import name_of
from moorage.storage import index, log, queries, slots
from moorage.storage.tables import Transaction

_AFTER_ANY_TROUBLE = "~"


def pause(txn: Transaction) -> Pause | None:
    state: QueueState = log.load_any(txn, QUEUE_ADDRESS).state
    return state.queue.pause


def count_waiting(txn: Transaction) -> int:
    return sum(1 for _ in index.starting_with(txn, QUEUED, ""))


def in_line(txn: Transaction, limits: Limits, now_ms: int) -> Iterator[InLine]:
    room = slots.room(txn, limits, now_ms)
    for key in index.starting_with(txn, QUEUED, ""):
        own = queries.need(txn, key).summary.session
        assert own.task is not None
        task, why = own.task, own.status.waiting_on or ""
        why = why if task.after else line.in_the_way(room, line.claim_of(own)) or why
        batch, since = task.batch.name if task.batch else None, task.waiting_since or 0
        yield InLine(
            own.session_id, name_of(own), why, own.agent, task.priority, since, task.after, batch
        )


def latest_with_key(txn: Transaction, key: str) -> Session | None:
    found = index.find(txn, TASK_KEY, key)
    return queries.need(txn, found[-1]).summary.session if found else None


def is_under_way(txn: Transaction, session_id: str) -> bool:
    """Whether it works, waits for its turn, or waits for an answer in the middle of its work."""
    if (row := queries.find(txn, session_id)) is None:
        return False
    own = row.summary.session
    outcome = queries.standing(txn, own).outcome
    return outcome in ("running", "waiting") or bool(own.status.active_flags)


def of_batch(txn: Transaction, batch_id: str, since: int) -> Iterator[Session]:
    sessions = (queries.need(txn, key).summary.session for key in index.find(txn, BATCH, batch_id))
    return (each for each in sessions if each.created_at >= since)


def untold_batches(txn: Transaction) -> list[str]:
    return [entry.text for entry in index.texts(txn, BATCH_UNTOLD)]


def is_over(txn: Transaction, batch_id: str) -> bool:
    return not any(index.texts(txn, BATCH_OPEN, batch_id))


def awaited(txn: Transaction) -> Iterator[str]:
    """Each session that another waits for, once."""
    start = ""
    while entry := next(index.texts(txn, AFTER, "", start), None):
        key = entry.text.partition(" ")[0]
        start = f"{key} {_AFTER_ANY_TROUBLE}"
        yield key


def news_of(txn: Transaction, key: str) -> Iterator[tuple[str, PrerequisiteChanged]]:
    """Those that wait for it and have yet to hear how it stands, each with that news."""
    if not any(index.texts(txn, AFTER, f"{key} ")):
        return
    row = queries.find(txn, key)
    own = row.summary.session if row else None
    standing = queries.standing(txn, own) if own else None
    if own and standing and standing.is_done:
        news = PrerequisiteChanged(key, Prerequisite(key, own.worktree, own.node, own.landing))
    else:
        news = PrerequisiteChanged(key, trouble=line.trouble_of(standing))
    for entry in index.texts(txn, AFTER, f"{key} "):
        if news.done or entry.text != f"{key} {news.trouble or ''}":
            yield entry.address, news
