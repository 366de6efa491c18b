"""One session's journal as stored: applying edits to it, and reading items back whole."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from moorage.events import journal as edits
from moorage.events.bounds import bounded
from moorage.events.shapes import Item, Message, Status, Submission, TextBlock, ToolCall
from moorage.storage.schema import (
    ITEM_IDS,
    ITEMS,
    PIECES,
    SEGMENTS,
    SUBMISSIONS,
    WRITES,
    ItemRow,
)
from moorage.storage.tables import Transaction, hashed, number


class Journal:
    def __init__(self, txn: Transaction, stream: int, sequence: int) -> None:
        self.txn = txn
        self.prefix = number(stream)
        self.sequence = sequence

    def row(self, sequence: int) -> ItemRow:
        return self.txn.need(ITEMS, self.prefix + number(sequence))

    def find(self, item_id: str) -> ItemRow | None:
        sequence = self.txn.get(ITEM_IDS, self.prefix + hashed(item_id))
        return None if sequence is None else self.row(sequence)

    def item(self, item_id: str) -> Item | None:
        row = self.find(item_id)
        return self.whole(row) if row else None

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

    def whole(self, row: ItemRow) -> Item:
        """The item with the text that is stored elsewhere, so that it is stored only once."""
        item = row.item
        match body := item.body:
            case Message() if row.has_pieces:
                return replace(item, body=replace(body, blocks=(TextBlock(self.appended(item)),)))
            case ToolCall() if row.has_pieces:
                return replace(item, body=replace(body, output=bounded(self.appended(item))))
            case Status(turn_lifecycle=turn) if turn and turn.final:
                parts = (self.item(item_id) for item_id in turn.final.item_ids)
                texts = [p.body.text for p in parts if p and isinstance(p.body, Message)]
                answered = replace(turn, final=replace(turn.final, text="\n\n".join(texts)))
                return replace(item, body=replace(body, turn_lifecycle=answered))
        return item


class JournalWriter(Journal):
    """Applies the edits of one commit. An edit that changes nothing takes no sequence."""

    def __init__(
        self, txn: Transaction, stream: int, sequence: int, position: int, at: int
    ) -> None:
        super().__init__(txn, stream, sequence)
        self._position = position
        self._at = at

    def apply(self, edit: edits.Edit) -> None:
        match edit:
            case edits.Put():
                self._put(edit)
            case edits.Grow():
                self._grow(edit)
            case edits.Revise(item_id, changes, turn_id):
                if row := self.find(item_id):
                    body = replace(row.item.body, **changes)
                    self._revise(
                        row, replace(row.item, body=body, turn_id=turn_id or row.item.turn_id)
                    )
            case Submission():
                self._submit(edit)
            case edits.ReviseSubmission(message_id, changes):
                stored = self.txn.need(SUBMISSIONS, self.prefix + hashed(message_id))
                if (revised := replace(stored, **changes)) != stored:
                    self._submit(revised)
            case edits.SegmentBegan():
                key = self.prefix + number(self._position, self.sequence) + edit.reason.encode()
                self.txn.put(SEGMENTS, key, (self.sequence, edit))

    def _put(self, put: edits.Put) -> None:
        row = self.find(put.item_id)
        if row is None:
            self._store(ItemRow(self._new_item(put), rewritten=1))
            return
        item = replace(row.item, body=put.body, turn_id=put.turn_id, recovered=put.recovered)
        if row.has_pieces and not put.keep_appended:
            self.txn.delete_under(PIECES, self.prefix + number(item.sequence))
            self._rewrite(replace(row, has_pieces=False), item)
        else:
            self._revise(row, item)

    def _grow(self, grow: edits.Grow) -> None:
        if row := self.find(grow.item_id):
            row = replace(row, item=replace(row.item, revision=row.item.revision + 1))
        elif grow.body:
            row = ItemRow(self._new_item(edits.Put(grow.item_id, grow.turn_id, grow.body)), 1)
        else:
            return
        key = self.prefix + number(row.item.sequence, row.item.revision)
        self.txn.put(PIECES, key, grow.text)
        self._store(replace(row, has_pieces=True))

    def _new_item(self, put: edits.Put) -> Item:
        sequence = self.sequence + 1
        self.txn.put(ITEM_IDS, self.prefix + hashed(put.item_id), sequence)
        return Item(put.item_id, 1, sequence, self._at, put.body, put.turn_id, put.recovered)

    def _revise(self, row: ItemRow, item: Item) -> None:
        if item != row.item:
            self._rewrite(row, item)

    def _rewrite(self, row: ItemRow, item: Item) -> None:
        revision = item.revision + 1
        self._store(replace(row, item=replace(item, revision=revision), rewritten=revision))

    def _store(self, row: ItemRow) -> None:
        self.txn.put(ITEMS, self.prefix + number(row.item.sequence), row)
        self._count_write(row.item.sequence)

    def _submit(self, submission: Submission) -> None:
        self.txn.put(SUBMISSIONS, self.prefix + hashed(submission.client_message_id), submission)
        self._count_write(submission.client_message_id)

    def _count_write(self, target: int | str) -> None:
        self.sequence += 1
        self.txn.put(WRITES, self.prefix + number(self.sequence), target)
