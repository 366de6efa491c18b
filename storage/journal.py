"""One session's journal in the store's tables."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.events.model.edits import SegmentBegan
from moorage.events.model.items import Item
from moorage.events.model.pages import Submission
from moorage.events.projections.editing import ItemRow, JournalEditor, JournalReader
from moorage.storage.schema import ITEM_IDS, ITEMS, PIECES, SEGMENTS, SUBMISSIONS, WRITES
from moorage.storage.tables import Transaction, hashed, number


class Journal(JournalReader):
    def __init__(self, txn: Transaction, stream: int, sequence: int) -> None:
        self.txn = txn
        self.prefix = number(stream)
        self.sequence = sequence

    def row(self, sequence: int) -> ItemRow:
        return self.txn.need(ITEMS, self.prefix + number(sequence))

    def find(self, item_id: str) -> ItemRow | None:
        sequence = self.txn.get(ITEM_IDS, self.prefix + hashed(item_id))
        return None if sequence is None else self.row(sequence)

    def submission(self, message_id: str) -> Submission | None:
        return self.txn.get(SUBMISSIONS, self.prefix + hashed(message_id))

    def rows_from(self, sequence: int) -> Iterator[ItemRow]:
        return (row for _, row in self.txn.scan(ITEMS, self.prefix, number(sequence)))

    def rows_below(self, sequence: int) -> Iterator[ItemRow]:
        return (row for _, row in self.txn.scan_back(ITEMS, self.prefix, number(sequence)))

    def appended(self, item: Item, after_revision: int = 0) -> str:
        pieces = self.txn.scan(
            PIECES, self.prefix + number(item.sequence), number(after_revision + 1)
        )
        return "".join(text for _, text in pieces)


class JournalWriter(Journal, JournalEditor):
    """Applies the edits of the commit at `position`."""

    def __init__(self, txn: Transaction, stream: int, sequence: int, position: int) -> None:
        super().__init__(txn, stream, sequence)
        self._position = position

    def _keep_item(self, row: ItemRow) -> None:
        item = row.item
        if item.sequence == self.sequence:
            self.txn.put(ITEM_IDS, self.prefix + hashed(item.item_id), item.sequence)
        self.txn.put(ITEMS, self.prefix + number(item.sequence), row)
        self.txn.put(WRITES, self.prefix + number(self.sequence), item.sequence)

    def _rename(self, row: ItemRow, item_id: str) -> None:
        self.txn.delete(ITEM_IDS, self.prefix + hashed(row.item.item_id))
        self.txn.put(ITEM_IDS, self.prefix + hashed(item_id), row.item.sequence)

    def _keep_submission(self, submission: Submission) -> None:
        self.txn.put(SUBMISSIONS, self.prefix + hashed(submission.client_message_id), submission)
        self.txn.put(WRITES, self.prefix + number(self.sequence), submission.client_message_id)

    def _keep_piece(self, item: Item, text: str) -> None:
        self.txn.put(PIECES, self.prefix + number(item.sequence, item.revision), text)

    def _drop_pieces(self, item: Item) -> None:
        self.txn.delete_under(PIECES, self.prefix + number(item.sequence))

    def _keep_segment(self, segment: SegmentBegan) -> None:
        key = self.prefix + number(self._position, self.sequence) + segment.reason.encode()
        self.txn.put(SEGMENTS, key, (self.sequence, segment))
