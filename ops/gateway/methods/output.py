"""Reading a session's journal."""

from __future__ import annotations

from moorage.events.model import refusals
from moorage.events.text.cutting import MAX_OUTPUT_BYTES
from moorage.ops import protocol
from moorage.ops.gateway.framing import named
from moorage.ops.gateway.handler import Handler
from moorage.ops.gateway.reads import read
from moorage.storage import queries
from moorage.storage.pages import UnusableCursorError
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


def output(txn: Transaction, params: protocol.OutputParams) -> protocol.Output:
    journal = queries.pages(txn, params.session_id).journal
    row = next(journal.rows_from(params.sequence), None)
    kept = journal.output(row) if row and row.item.sequence == params.sequence else None
    if kept is None:
        raise named(refusals.INVALID, f"Item {params.sequence} of that session is no tool call.")
    is_lost = kept.byte_length > MAX_OUTPUT_BYTES or (kept.truncated and not kept.tail)
    return protocol.Output(kept.head + kept.between + kept.tail, not is_lost)


HANDLERS = (
    Handler(protocol.HISTORY, "read", read(history)),
    Handler(protocol.OUTPUT, "read", read(output)),
)
