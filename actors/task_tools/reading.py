"""The task tools that only read, and the one that waits. None starts or changes a session."""

from __future__ import annotations

import time
from collections.abc import Iterator
from itertools import islice
from typing import Any

import msgspec

from moorage.actors.runtime.shared import Runtime
from moorage.actors.task_tools import projects
from moorage.actors.task_tools.jobs import Job, Pause, Work
from moorage.actors.task_tools.projects import Within
from moorage.events.model import envelope
from moorage.events.model.items import Item, Message, Status, ToolCall, Turn
from moorage.events.model.session import Session
from moorage.events.task_tools import reach, threads, tools
from moorage.events.task_tools.threads import Recounted
from moorage.events.task_tools.tools import ToolError
from moorage.events.task_tools.truncation import fitted
from moorage.events.text.cutting import clip
from moorage.storage import queries
from moorage.storage.errors import DamagedError
from moorage.storage.journal import Journal
from moorage.storage.schema import SessionRow
from moorage.storage.tables import Transaction

Json = dict[str, Any]

NOT_ISSUED = "That cursor is not one that the host gave for this."


def thread(txn: Transaction, thread_id: str, within: Within = lambda _: True) -> SessionRow:
    """One that is out of reach is as good as absent, so that an agent learns nothing of it."""
    row = queries.find(txn, thread_id) if within(thread_id) else None
    if row is None or row.summary.session.source == "guardian":
        raise ToolError(f"There is no thread {clip(thread_id, 130)}.")
    return row


def _cursor(place: str, scope: str) -> str:
    return f"{place}.{envelope.digest([place, scope])[:12]}"


def _place(cursor: str, scope: str) -> str:
    if cursor != _cursor(place := cursor.partition(".")[0], scope) or not place.isascii():
        raise ToolError(NOT_ISSUED)
    return place


def _listed(
    txn: Transaction, within: Within, *, archived: bool, below: bytes | None = None
) -> Iterator[tuple[bytes, Session]]:
    listed = queries.listed(txn, archived=archived, below=below)
    return ((place, session) for place, session in listed if within(session.session_id))


def list_threads(txn: Transaction, asked: tools.ListThreads, within: Within) -> str:
    listed = islice(_listed(txn, within, archived=False), asked.limit)
    entries = [threads.entry(session) for _, session in listed]
    return fitted({"schemaVersion": 5, "untrustedDataNotice": tools.UNTRUSTED, "threads": entries})


def list_archived(txn: Transaction, asked: tools.ListArchivedThreads, within: Within) -> str:
    below = None if asked.cursor is None else bytes.fromhex(_place(asked.cursor, "archived"))
    found = list(islice(_listed(txn, within, archived=True, below=below), asked.limit + 1))
    cursor = _cursor(found[-2][0].hex(), "archived") if len(found) > asked.limit else None
    entries = [threads.entry(session) for _, session in found[: asked.limit]]
    return fitted({"threads": entries, "nextCursor": cursor})


def read_thread(txn: Transaction, asked: tools.ReadThread, within: Within) -> str:
    summary, journal = (
        thread(txn, asked.thread_id, within).summary,
        queries.pages(txn, asked.thread_id).journal,
    )
    below = None if asked.cursor is None else int(_place(asked.cursor, summary.epoch))
    turns, more = _turns(journal, asked.turn_limit, below)
    cursor = _cursor(str(more), summary.epoch) if more else None
    page = {"order": "newest_first", "limit": asked.turn_limit, "hasMore": bool(more)}
    chars = asked.max_output_chars_per_item if asked.include_outputs else None
    result = {"schemaVersion": 1, "thread": threads.heading(summary.session)}
    result |= {"page": page | {"nextCursor": cursor}}
    result |= {"turns": [threads.turn_view(each, chars) for each in turns]}
    return fitted(result, threads.answers_of(turns))


def _turns(journal: Journal, limit: int, below: int | None) -> tuple[list[Recounted], int | None]:
    """Newest first, and if there are older ones, the place of the last."""
    turns: dict[int, Turn] = {}
    items: dict[str | None, list[Item]] = {}
    more = None
    for row in journal.rows_below(below or journal.sequence + 1):
        item = row.item
        if isinstance(item.body, Status) and item.body.turn_lifecycle:
            if len(turns) == limit:
                more = min(turns)
                break
            turns[item.sequence] = item.body.turn_lifecycle
        elif item.turn_id and _is_needed(item, own := items.setdefault(item.turn_id, [])):
            own.append(journal.whole(row))
    return [_recounted(turn, items.get(turn.turn_id, [])) for turn in turns.values()], more


def _kind(item: Item) -> str | None:
    if isinstance(item.body, Message):
        return "answer" if item.body.role == "assistant" else None
    return "call" if isinstance(item.body, ToolCall) else None


def _is_needed(item: Item, later: list[Item]) -> bool:
    if len(later) < threads.ITEMS_PER_TURN:
        return threads.item_view(item, None) is not None
    return _kind(item) not in (None, *map(_kind, later))


def _recounted(turn: Turn, newest_first: list[Item]) -> Recounted:
    last = {_kind(item): item for item in reversed(newest_first)}
    shown = newest_first[: threads.ITEMS_PER_TURN][::-1]
    return Recounted(turn, shown, last.get("answer"), last.get("call"))


def wait(runtime: Runtime, job: Job, asked: tools.WaitThreads) -> Work[str]:
    keys = [target.thread_id.lower() for target in asked.targets]
    if job.caller.key in keys or len(set(keys)) < len(keys):
        raise ToolError("A target is your own thread, or is named twice.")
    for cursor in (each.after_cursor for each in asked.targets if each.after_cursor is not None):
        try:
            msgspec.json.decode(cursor, type=threads.Mark)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise ToolError(NOT_ISSUED) from error
    within = yield from projects.within(runtime, job.caller, reach.may_read, keys)
    job.watched.update(keys)
    passed_ms = min(asked.timeout_ms, max(0, runtime.now_ms() - job.opened_at))
    deadline = time.monotonic() + (asked.timeout_ms - passed_ms) / 1000
    while True:
        left_s = deadline - time.monotonic()
        with runtime.store.read() as txn:
            result = _examine(txn, asked.targets, within, is_last=left_s <= 0)
        if result:
            return fitted(result)
        yield Pause(left_s)


def _examine(
    txn: Transaction, targets: tuple[tools.Target, ...], within: Within, *, is_last: bool
) -> Json | None:
    """None to go on waiting. A running thread's turn is read only for the result."""
    examined: list[tuple[Session, tools.Target]] = []
    errors, wake = [], None
    for target in targets:
        try:
            session = thread(txn, target.thread_id, within).summary.session
            if threads.may_wake(session):
                wake = threads.wake(session, _poll(txn, session, target))
            examined.append((session, target))
        except (ToolError, DamagedError) as error:
            errors.append({"threadId": target.thread_id, "message": str(error)})
        if wake:
            break
    if not (wake or is_last or not examined):
        return None
    result = {"timedOut": bool(examined and not wake), "wake": wake}
    polls = [_poll(txn, session, target) for session, target in examined]
    return result | {"polls": polls} | ({"errors": errors} if errors else {})


def _poll(txn: Transaction, session: Session, target: tools.Target) -> Json:
    turns, _ = _turns(queries.pages(txn, session.session_id).journal, 1, None)
    return threads.poll(session, next(iter(turns), None), target.after_cursor)
