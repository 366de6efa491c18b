"""The reads that clients ask for. None needs an actor, or even a running host."""

from __future__ import annotations

import heapq
from collections.abc import Collection, Iterable, Iterator
from itertools import islice

import msgspec

from moorage.events.decider.kinds import SESSION, kind_of
from moorage.events.model import refusals
from moorage.events.model.items import Approval, Item, Status, Turn
from moorage.events.model.pages import Cursor
from moorage.events.model.places import Clone, Worktree
from moorage.events.model.refusals import Refusal
from moorage.events.model.results import Sent
from moorage.events.model.session import Segment, Session, Source, Waiting
from moorage.events.model.stream import DIRECTORY, GUARDED, PARENT, TITLE
from moorage.events.model.tasks import Standing
from moorage.events.projections import insights
from moorage.events.projections.summary import Summary
from moorage.events.projections.summary import standing as standing_of
from moorage.storage import index, ledger, log, schema, streams
from moorage.storage.journal import Journal
from moorage.storage.ledger import Entered
from moorage.storage.pages import MAX_PAGE_ITEMS, Pages
from moorage.storage.schema import SessionRow
from moorage.storage.store import Store
from moorage.storage.tables import Transaction, number

TELLING_CHARS, MAX_ID_BYTES = 8, 129
GUARDED_SESSIONS = 50


class NoSessionError(Exception):
    def __init__(self, session_id: str) -> None:
        self.refusal = refusals.no_such_session(session_id)


class Outcome(msgspec.Struct, frozen=True):
    fence: int
    cursor: Cursor
    value: object


def find(txn: Transaction, session_id: str) -> SessionRow | None:
    row = txn.get(schema.SESSIONS, session_id.lower().encode())
    return row if row and row.summary.exists else None


def need(txn: Transaction, session_id: str) -> SessionRow:
    if row := find(txn, session_id):
        return row
    raise NoSessionError(session_id)


def pages(txn: Transaction, session_id: str) -> Pages:
    row = need(txn, session_id)
    head = txn.need(schema.HEADS, number(row.stream))
    return Pages(Journal(txn, row.stream, head.sequence), row.summary, head.position)


def newest_first(txn: Transaction, below: bytes | None = None) -> Iterator[tuple[bytes, Session]]:
    """Every session, with a place from which to go on listing."""
    recent = txn.scan_back(schema.RECENT, below=below) if below else txn.scan_back(schema.RECENT)
    for place, key in recent:
        summary = txn.need(schema.SESSIONS, key.encode()).summary
        if summary.exists:
            yield place, summary.session


def listed(
    txn: Transaction,
    *,
    archived: bool,
    sources: Collection[Source] = ("client", "task"),
    below: bytes | None = None,
) -> Iterator[tuple[bytes, Session]]:
    for place, session in newest_first(txn, below):
        if (
            session.archived == archived
            and session.source in sources
            and not session.settings.ephemeral
        ):
            yield place, session


def named(txn: Transaction, name: str) -> list[Session]:
    """By the start of an id or by title. A start as long as a short id outranks any title."""
    wanted = name.strip().casefold()
    start = wanted.encode()[:MAX_ID_BYTES]
    rows = {key: row for key, row in txn.scan(schema.SESSIONS, start) if row.summary.exists}
    for key in () if rows and len(wanted) >= TELLING_CHARS else index.find(txn, TITLE, wanted):
        if (row := find(txn, key)) and (row.summary.session.title or "").casefold() == wanted:
            rows[key.encode()] = row
    found = [row.summary.session for row in rows.values()]
    found = [session for session in found if not session.settings.ephemeral]
    found = [session for session in found if session.source != "guardian"] or found
    return sorted(found, key=lambda session: (session.archived, -session.updated_at))


def _rows(txn: Transaction, keys: Iterable[str]) -> list[SessionRow]:
    return [txn.need(schema.SESSIONS, key.encode()) for key in keys]


def children(txn: Transaction, session_id: str) -> list[Summary]:
    """Oldest first, with those that are only being made."""
    return [row.summary for row in _rows(txn, index.find(txn, PARENT, session_id.lower()))]


def descendants(txn: Transaction, session_id: str) -> list[str]:
    found = {session_id.lower(): session_id}
    for parent in (queue := [session_id]):
        for own in (each.session.session_id for each in children(txn, parent) if each.exists):
            queue += [] if own.lower() in found else [found.setdefault(own.lower(), own)]
    return queue[1:]


def reviewers(txn: Transaction, session_id: str) -> list[str]:
    sessions = (each.session for each in children(txn, session_id) if each.exists)
    return [each.session_id for each in sessions if each.source == "guardian"]


def own_files(
    txn: Transaction, session_id: str | None, worktree: Worktree | None, clone: Clone | None
) -> tuple[Worktree | None, Clone | None]:
    """Those of the two that no other session works in, not even one that is only being made."""

    def is_own(path: str | None) -> bool:
        users = index.starting_with(txn, DIRECTORY, f"{path}/")
        return path is not None and all(each == (session_id or "").lower() for each in users)

    return (
        worktree if worktree and is_own(worktree.path) else None,
        clone if clone and is_own(clone.path) else None,
    )


def guarded(txn: Transaction, short_id: str | None) -> Iterator[Waiting]:
    """The approvals that the Guardian is reviewing, or has lately denied.

    Those of that id, or with None, those of the latest sessions that are not archived.
    """
    if short_id:
        rows = _rows(txn, index.find(txn, GUARDED, short_id))
    else:
        rows = _rows(txn, set(index.starting_with(txn, GUARDED, "")))
        rows = [row for row in rows if row.summary.exists and not row.summary.session.archived]
        rows = heapq.nlargest(GUARDED_SESSIONS, rows, key=lambda r: r.summary.session.updated_at)
    for row in rows:
        session_id = row.summary.session.session_id
        for name, item_id in (each for each in row.summary.guarded if short_id in (None, each[0])):
            item = pages(txn, session_id).journal.item(item_id)
            if item and isinstance(item.body, Approval):
                yield Waiting(name, session_id, item_id, item.revision, item.observed_at, item.body)


def waiting(txn: Transaction) -> list[Waiting]:
    prompts = [prompt for _, of_session in txn.scan(schema.WAITING) for prompt in of_session]
    return sorted(prompts, key=lambda prompt: prompt.observed_at)


def awake(txn: Transaction) -> list[SessionRow]:
    return _rows(txn, (each for each in streams.awake(txn) if kind_of(each) is SESSION))


def latest_turn(txn: Transaction, session_id: str) -> Turn | None:
    read = pages(txn, session_id)
    item_id = read.summary.latest_turn_item_id
    item = read.journal.item(item_id) if item_id else None
    return item.body.turn_lifecycle if item and isinstance(item.body, Status) else None


def outcome(txn: Transaction, entered: Entered) -> Outcome | Refusal | None:
    """None while the operation is open."""
    if streams.number_of(txn, entered.address) != entered.stream:
        return Refusal(refusals.NOT_FOUND, "The session of that operation has been deleted.")
    row = txn.get(schema.OPERATIONS, ledger.operation_key(entered.stream, entered.operation_id))
    if row is None:
        return Refusal(refusals.RECONCILING, "An earlier try has just failed.", retryable=True)
    if row.cursor is None:
        return None
    if row.refusal:
        return row.refusal
    value = row.value
    if row.kind == "send":
        submission = Journal(txn, entered.stream, 0).submission(entered.operation_id)
        assert submission is not None, "a send stores its submission in its first commit"
        value = Sent(entered.operation_id, submission)
    session = txn.get(schema.SESSIONS, entered.address.encode())
    return Outcome(session.summary.session.fence if session else 0, row.cursor, value)


def segments(store: Store, session_id: str) -> list[Segment]:
    with store.read() as txn:
        prefix = number(need(txn, session_id).stream)
        starts = [start for _, start in txn.scan(schema.SEGMENTS, prefix)]
    return insights.segments(starts, bare_items(store, session_id))


def latest_answer(txn: Transaction, session_id: str) -> str:
    turn = latest_turn(txn, session_id)
    return turn.final.text if turn and turn.final else ""


def bare_items(store: Store, session_id: str) -> Iterator[Item]:
    """Oldest first, a page to a transaction, so that none stays open for long."""
    sequence = 0
    while True:
        with store.read() as txn:
            journal = pages(txn, session_id).journal
            rows = islice(journal.rows_from(sequence + 1), MAX_PAGE_ITEMS)
            page = [row.item for row in rows]
        if not page:
            return
        yield from page
        sequence = page[-1].sequence


def standing(txn: Transaction, session: Session) -> Standing:
    if session.task:
        return session.task.standing
    return standing_of(log.load(txn, session.session_id.lower()).state)
