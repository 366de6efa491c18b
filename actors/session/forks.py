"""Reading from the store what a fork takes of its original."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import islice

from msgspec.structs import replace

from moorage.actors.errors import LaunchError
from moorage.events.decider.imports import forking
from moorage.events.decider.lifecycle.types import Create
from moorage.events.model.identity import Copy
from moorage.events.model.items import Approval, Item, Message, PastItem, Question, Status, ToolCall
from moorage.events.model.operation import Operation
from moorage.events.model.refusals import Refusal
from moorage.events.model.session import Source
from moorage.events.projections.editing import ItemRow
from moorage.storage import checkpoints, log, queries
from moorage.storage.journal import Journal
from moorage.storage.store import Store
from moorage.storage.tables import Transaction

PAGE_ITEMS = 32  # each may have megabytes of output


def plan(
    txn: Transaction, original_id: str, session_id: str, source: Source, operation: Operation
) -> Create:
    """Raises LaunchError if it cannot be forked now."""
    journal = queries.pages(txn, original_id).journal
    loaded, end = log.load(txn, original_id.lower()), journal.sequence + 1
    items = (row.item for row in journal.rows_below(end))
    kept = checkpoints.kept(txn, loaded)
    create = forking.plan(loaded.state, end, items, kept, session_id, source, operation)
    if isinstance(create, Refusal):
        raise LaunchError(create.message)
    return create


def entries(store: Store, copy: Copy) -> Iterator[PastItem]:
    sequence = 0
    while True:
        with store.read() as txn:
            if queries.find(txn, copy.session_id) is None:
                raise LaunchError("The original has been deleted.")
            journal = queries.pages(txn, copy.session_id).journal
            rows = islice(journal.rows_from(sequence + 1), PAGE_ITEMS)
            page = [_with_all(journal, row) for row in rows if row.item.sequence < copy.below]
            kept = [item for item in page if _is_copied(journal, item, copy)]
        if not page:
            return
        yield from (_copied(item, copy) for item in kept)
        sequence = page[-1].sequence


def _with_all(journal: Journal, row: ItemRow) -> Item:
    item = journal.whole(row)
    if isinstance(item.body, ToolCall) and item.body.output:
        return replace(item, body=replace(item.body, output=journal.output(row)))
    return item


def _is_copied(journal: Journal, item: Item, copy: Copy) -> bool:
    match body := item.body:
        case _ if item.turn_id in copy.left_out:
            return False
        case Message(role="user"):
            sent = journal.submission_of(item)
            return sent is None or sent.dispatch_state == "accepted"
        case Approval() | Question():
            return body.resolution.state != "pending"
        case Status():
            return body.presentation != "goal"
    return True


def _copied(item: Item, copy: Copy) -> PastItem:
    own = partial(forking.copied_id, copy)
    body = item.body
    if isinstance(body, Approval) and body.tool_item_id:
        body = replace(body, tool_item_id=own(body.tool_item_id))
    elif isinstance(body, Status) and (turn := body.turn_lifecycle):
        final = turn.final and replace(
            turn.final, text="", item_ids=tuple(map(own, turn.final.item_ids))
        )
        opener = turn.user_item_id and own(turn.user_item_id)
        body = replace(body, turn_lifecycle=replace(turn, final=final, user_item_id=opener))
    return PastItem(own(item.item_id), item.turn_id, item.observed_at, body)
