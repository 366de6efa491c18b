"""Bringing a store of an earlier format up to today's.

All steps run in one transaction. So a migration that fails or is killed leaves the store as it
was, and the release that wrote it can still open it.
"""

from __future__ import annotations

from collections.abc import Callable

from moorage.storage import index, schema
from moorage.storage.tables import Transaction


def _add_the_index(txn: Transaction) -> None:
    """From the summaries, since folding every log would keep running agents waiting."""
    for key, row in txn.scan(schema.SESSIONS):
        index.update(txn, row.stream, key.decode(), set(), index.rows_of(row.summary))


STEPS: dict[int, Callable[[Transaction], None]] = {1: _add_the_index}  # from each format


def migrate(txn: Transaction) -> None:
    for version in range(txn.need(schema.META, b"format"), schema.FORMAT_VERSION):
        STEPS[version](txn)
    txn.put(schema.META, b"format", schema.FORMAT_VERSION)
