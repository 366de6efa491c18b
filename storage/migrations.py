"""Bringing a store of an earlier format up to today's.

All steps run in one transaction. So a migration that fails or is killed leaves the store as it
was, and the release that wrote it can still open it.
"""

from __future__ import annotations

from collections.abc import Callable

from moorage.events.decider.queue import line
from moorage.events.model.stream import READY, Row
from moorage.storage import book, earlier_spending, index, schema
from moorage.storage.tables import Transaction


def _add_the_index(txn: Transaction) -> None:
    """From the summaries, since folding every log would keep running agents waiting."""
    for key, row in txn.scan(schema.SESSIONS):
        index.update(txn, row.stream, key.decode(), set(), index.rows_of(row.summary))


def _add_the_book(txn: Transaction) -> None:
    for key, own in earlier_spending.lines(txn):
        book.enter(txn, key, own)
    for entry in list(index.texts(txn, READY)):  # a lane now goes by the account too
        row = txn.need(schema.SESSIONS, entry.address.encode())
        claim = line.claim_of(row.summary.session)
        text = line.lane(claim.agent, claim.batch, claim.account) + entry.text[line.LANE_CHARS :]
        index.update(txn, row.stream, entry.address, {Row(READY, entry.text)}, {Row(READY, text)})


# From each format.
STEPS: dict[int, Callable[[Transaction], None]] = {1: _add_the_index, 2: _add_the_book}


def migrate(txn: Transaction) -> None:
    for version in range(txn.need(schema.META, b"format"), schema.FORMAT_VERSION):
        STEPS[version](txn)
    txn.put(schema.META, b"format", schema.FORMAT_VERSION)
