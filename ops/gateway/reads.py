"""The methods that only read the store. The CLI uses them too, when no host runs."""

from __future__ import annotations

from collections.abc import Callable
from itertools import islice
from typing import Any

from moorage.actors.runtime.shared import wall_clock_ms
from moorage.events.model import refusals
from moorage.events.model.base import Nothing
from moorage.events.model.conversation import Options
from moorage.events.model.session import Session
from moorage.events.projections.summary import goal_at
from moorage.events.text.cutting import MAX_OUTPUT_BYTES
from moorage.ops import protocol
from moorage.ops.gateway.framing import named
from moorage.ops.protocol import SessionParams
from moorage.storage import log, queries, schema
from moorage.storage.pages import MAX_PAGE_ITEMS, UnusableCursorError
from moorage.storage.store import Store
from moorage.storage.tables import Transaction


def history(txn: Transaction, params: protocol.HistoryParams) -> protocol.History:
    pages, cursor = queries.pages(txn, params.session_id), params.cursor
    try:
        if cursor is None or params.direction == "tail":
            return protocol.History(True, pages.tail(params.limit))
        read = pages.before if params.direction == "before" else pages.after
        return protocol.History(True, read(cursor, params.limit))
    except UnusableCursorError as unusable:
        return protocol.History(False, pages.tail(params.limit), unusable.reason)


def describe(txn: Transaction, params: SessionParams) -> Session:
    return queries.need(txn, params.session_id).summary.session


def list_sessions(txn: Transaction, params: protocol.ListParams) -> protocol.SessionList:
    below = bytes.fromhex(params.cursor or "")
    listed = queries.listed(txn, archived=params.archived, sources=params.source_kinds, below=below)
    found = list(islice(listed, params.limit + 1))
    next_cursor = found[-2][0].hex() if len(found) > params.limit else None
    return protocol.SessionList(tuple(session for _, session in found[: params.limit]), next_cursor)


def find(store: Store, params: protocol.FindParams) -> protocol.Named:
    """It may look at every session, so it is not for the event loop."""
    with store.read() as txn:
        found = queries.named(txn, params.name)
    return protocol.Named(tuple(found[:MAX_PAGE_ITEMS]), len(found))


def options(txn: Transaction, params: SessionParams) -> Options:
    queries.need(txn, params.session_id)
    return log.load(txn, params.session_id.lower()).state.lifecycle.options


def latest_turn(txn: Transaction, params: SessionParams) -> protocol.LatestTurn:
    failure = queries.need(txn, params.session_id).summary.failure
    return protocol.LatestTurn(queries.latest_turn(txn, params.session_id), failure)


def output(txn: Transaction, params: protocol.OutputParams) -> protocol.Output:
    journal = queries.pages(txn, params.session_id).journal
    row = next(journal.rows_from(params.sequence), None)
    kept = journal.output(row) if row and row.item.sequence == params.sequence else None
    if kept is None:
        raise named(refusals.INVALID, f"Item {params.sequence} of that session is no tool call.")
    is_lost = kept.byte_length > MAX_OUTPUT_BYTES or (kept.truncated and not kept.tail)
    return protocol.Output(kept.head + kept.between + kept.tail, not is_lost)


def usage(txn: Transaction, params: SessionParams) -> protocol.UsageReport:
    summary = queries.need(txn, params.session_id).summary
    return protocol.UsageReport(summary.total, summary.session.context)


def insights(store: Store, params: SessionParams) -> protocol.Insights:
    """It reads the whole journal, so it is not for the event loop."""
    return protocol.Insights(tuple(queries.segments(store, params.session_id)))


def import_progress(txn: Transaction, params: SessionParams) -> protocol.ImportProgress:
    """Also of a session that the import is only making."""
    row = txn.get(schema.SESSIONS, params.session_id.lower().encode())
    return protocol.ImportProgress(row.summary.import_share if row else None)


def approvals(txn: Transaction, params: Nothing) -> protocol.Approvals:
    return protocol.Approvals(tuple(queries.waiting(txn)))


def goal(txn: Transaction, params: SessionParams) -> protocol.CurrentGoal:
    return protocol.CurrentGoal(
        goal_at(queries.need(txn, params.session_id).summary, wall_clock_ms())
    )


def guarded(txn: Transaction, params: protocol.GuardedParams) -> protocol.Approvals:
    return protocol.Approvals(tuple(queries.guarded(txn, params.id)))


READS: dict[str, Callable[[Transaction, Any], object]] = {
    protocol.HISTORY.name: history,
    protocol.DESCRIBE.name: describe,
    protocol.LIST.name: list_sessions,
    protocol.OPTIONS.name: options,
    protocol.TURN.name: latest_turn,
    protocol.OUTPUT.name: output,
    protocol.USAGE.name: usage,
    protocol.IMPORT_PROGRESS.name: import_progress,
    protocol.APPROVALS.name: approvals,
    protocol.GOAL.name: goal,
    protocol.GUARDED.name: guarded,
}
