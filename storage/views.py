"""Folding one commit into every view. Live commits and rebuilds both come through here."""

from __future__ import annotations

from typing import Any

import msgspec
from msgspec.structs import replace

from moorage.events.decider.agent_process.types import AgentEnded
from moorage.events.decider.kinds import SESSION, kind_of
from moorage.events.decider.lifecycle.types import SessionErased
from moorage.events.decider.output.types import only_append
from moorage.events.decider.schema import Commit, State
from moorage.events.decider.turns.types import TurnEnded
from moorage.events.model import refusals
from moorage.events.model.operation import OperationOpened, OperationSettled, SpentOperation
from moorage.events.model.pages import Cursor
from moorage.events.model.results import Attached
from moorage.events.model.stream import Record
from moorage.events.projections.summary import summarize, waiting
from moorage.storage import book, index, ledger, quotas, schema
from moorage.storage.journal import JournalWriter
from moorage.storage.pages import Pages
from moorage.storage.schema import Head, OperationRow, SessionRow, Snapshot
from moorage.storage.tables import Transaction, number

# Steady text enters the journal's tables only this often, since each costs a page of its own in
# every transaction. Readers take the rest from the log.
COMMITS_PER_CATCH_UP = 32
COMMITS_PER_SNAPSHOT = 8 * COMMITS_PER_CATCH_UP

_GOOD_TIME_FOR_SNAPSHOT = (TurnEnded, AgentEnded)


def session_key(state: State) -> str:
    return state.identity.session_id.lower()


def is_only_streaming(commit: Record[Any, Any]) -> bool:
    return only_append(commit.events)


def project(
    txn: Transaction, stream: int, address: str, commit: Record[Any, Any], before: Any, after: Any
) -> None:
    prefix = number(stream)
    head = txn.need(schema.HEADS, prefix) if before.position else Head(0, 0)
    is_one_piece = len(commit.events) == 1 and is_only_streaming(commit)
    growing = commit.events[0].item_id if is_one_piece else None
    if growing and growing == head.growing and commit.position % COMMITS_PER_CATCH_UP:
        later = Head(commit.position, head.sequence + 1, growing, head.behind + 1)
        txn.put(schema.HEADS, prefix, later)
        return
    journal, kind = JournalWriter(txn, stream, head), kind_of(address)
    for event in commit.events:
        for edit in kind.edits(event, commit.at):
            journal.apply(edit, commit.at)
    growing = growing if journal.sequence > head.sequence else None  # or there is no such item
    txn.put(schema.HEADS, prefix, Head(commit.position, journal.sequence, growing))
    if commit.position % COMMITS_PER_SNAPSHOT == 0 or any(
        isinstance(event, _GOOD_TIME_FOR_SNAPSHOT) for event in commit.events
    ):
        snapshot = Snapshot(kind.state_version, msgspec.Raw(msgspec.json.encode(after)))
        txn.put(schema.SNAPSHOTS, prefix, snapshot)
    if is_only_streaming(commit):
        return
    index.update(txn, stream, address, kind.index(before), kind.index(after))
    if kind.is_at_rest(after):
        txn.delete(schema.AWAKE, prefix)
    elif kind.is_at_rest(before):
        txn.put(schema.AWAKE, prefix, address)
    if kind is SESSION:
        _project_summary(txn, stream, before, after)
        assert isinstance(commit, Commit)
        book.project(txn, stream, commit, after)
        quotas.project(txn, commit, after)
    for event in commit.events:
        if isinstance(event, OperationOpened):
            ledger.enter(txn, address, stream, OperationRow(event.operation, event.kind, commit.at))
        elif isinstance(event, OperationSettled):
            _settle(journal, stream, event, after)


def _project_summary(txn: Transaction, stream: int, before: State, after: State) -> None:
    key, prefix = session_key(after), number(stream)
    txn.put(schema.SESSIONS, key.encode(), SessionRow(stream, summarize(after)))
    if before.lifecycle.updated_at != after.lifecycle.updated_at:
        txn.delete(schema.RECENT, number(before.lifecycle.updated_at, stream))
        txn.put(schema.RECENT, number(after.lifecycle.updated_at, stream), key)
    if before.approvals.open != after.approvals.open:
        if after.approvals.for_people:
            txn.put(schema.WAITING, prefix, waiting(after))
        else:
            txn.delete(schema.WAITING, prefix)


def _settle(journal: JournalWriter, stream: int, event: OperationSettled, after: object) -> None:
    txn, key = journal.txn, ledger.operation_key(stream, event.operation_id)
    row, value = txn.need(schema.OPERATIONS, key), event.value
    # A workflow has acted by the time that it fails, so a repeat gets its refusal too.
    if (
        event.refusal
        and event.refusal.code != refusals.OPERATION_UNKNOWN
        and row.kind != "workflow"
    ):
        ledger.withdraw(txn, stream, row.operation)
        return
    if isinstance(after, State) and row.kind in ("create", "ensure") and not event.refusal:
        value = msgspec.to_builtins(_attached(Pages(journal, summarize(after)), after))
    cursor = Cursor(after.identity.epoch if isinstance(after, State) else "", journal.sequence)
    txn.put(schema.OPERATIONS, key, replace(row, cursor=cursor, value=value, refusal=event.refusal))


def _attached(pages: Pages, state: State) -> Attached:
    unconfirmed = tuple(message.id for message in state.delivery.messages if message.unknown)
    return Attached(state.identity.session_id, state.process.fence, pages.tail(), unconfirmed)


def erase(txn: Transaction, stream: int, state: State) -> SessionErased:
    """Removes all that the views hold of a session, and returns what its tombstone must keep."""
    prefix = number(stream)
    rows = [row for _, row in txn.scan(schema.OPERATIONS, prefix)]
    spent = tuple(SpentOperation(replace(r.operation, key=None), r.arrived_at) for r in rows)
    for row in rows:
        ledger.release_key(txn, stream, row.operation)
    for table in schema.STREAM_VIEWS:
        txn.delete_under(table, prefix)
    index.update(txn, stream, session_key(state), SESSION.index(state), set())
    txn.delete(schema.RECENT, number(state.lifecycle.updated_at, stream))
    txn.delete(schema.SESSIONS, session_key(state).encode())
    return SessionErased(spent)
