"""One session's journal in the store's tables, with the streamed text that they still lack."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice

from msgspec.structs import replace

from moorage.events.model.edits import SegmentBegan
from moorage.events.model.items import Item
from moorage.events.model.pages import Submission
from moorage.events.projections.editing import ItemRow, JournalEditor, JournalReader
from moorage.storage.errors import DamagedError
from moorage.storage.schema import (
    APPENDS,
    HEADS,
    ITEM_IDS,
    ITEMS,
    PIECES,
    SEGMENTS,
    SUBMISSIONS,
    WRITES,
    Head,
)
from moorage.storage.tables import Transaction, hashed, number

LOST = "[Text is missing here: its record is damaged.]"


class Journal(JournalReader):
    def __init__(self, txn: Transaction, stream: int, sequence: int) -> None:
        self.txn = txn
        self.prefix = number(stream)
        self.sequence = sequence

    @cached_property
    def _head(self) -> Head:
        return self.txn.need(HEADS, self.prefix)

    def _is_behind(self, item: Item) -> bool:
        return item.item_id == self._head.growing and self._head.behind > 0

    def _current(self, row: ItemRow) -> ItemRow:
        if not (row.has_pieces and self._is_behind(row.item)):
            return row
        return replace(row, item=replace(row.item, revision=row.item.revision + self._head.behind))

    def row(self, sequence: int) -> ItemRow:
        return self._current(self.txn.need(ITEMS, self.prefix + number(sequence)))

    def find(self, item_id: str) -> ItemRow | None:
        sequence = self.txn.get(ITEM_IDS, self.prefix + hashed(item_id))
        return None if sequence is None else self.row(sequence)

    def submission(self, message_id: str) -> Submission | None:
        return self.txn.get(SUBMISSIONS, self.prefix + hashed(message_id))

    def rows_from(self, sequence: int) -> Iterator[ItemRow]:
        rows = self.txn.scan(ITEMS, self.prefix, number(sequence))
        return (self._current(row) for _, row in rows)

    def rows_below(self, sequence: int) -> Iterator[ItemRow]:
        rows = self.txn.scan_back(ITEMS, self.prefix, number(sequence))
        return (self._current(row) for _, row in rows)

    def appended(self, item: Item, after_revision: int = 0) -> str:
        own = self.prefix + number(item.sequence)
        texts: list[str] = []
        for key, row in self.txn.scan(PIECES, own, number(after_revision + 1)):
            wanted = int.from_bytes(key[-8:]) - after_revision
            texts += [row] if isinstance(row, str) else row[-wanted:]
        if self._is_behind(item):
            count = min(self._head.behind, item.revision - after_revision)
            texts += self._last_texts(count)
        return "".join(texts)

    def _last_texts(self, count: int, *, mark_damage: bool = False) -> list[str]:
        """Those of the log's last commits. At any doubt they are read one by one."""
        end = self._head.position + 1
        keys = [self.prefix + number(position) for position in range(end - count, end)]
        entries = list(islice(self.txn.raw(APPENDS, keys[0]), count)) if keys else []
        if [key for key, _ in entries] == keys and (commits := APPENDS.unpack_all(entries)):
            return [commit.events[0].text for commit in commits]
        texts = [LOST] * len(keys)
        for place, key in enumerate(keys):
            with suppress(*[DamagedError] * mark_damage):
                texts[place] = self.txn.need(APPENDS, key).events[0].text
        return texts

    def writes_after(self, sequence: int) -> Iterator[tuple[int, int | str]]:
        """Each with the sequence of its item, or the id of its submission."""
        for key, row in self.txn.scan(WRITES, self.prefix, number(sequence + 1)):
            target, count = row if isinstance(row, tuple) else (row, 1)
            yield from _writes(target, count, int.from_bytes(key[8:]), sequence)
        if (head := self._head).behind and (found := self.find(head.growing or "")):
            yield from _writes(found.item.sequence, head.behind, head.sequence, sequence)


def _writes(
    target: int | str, count: int, last: int, after: int
) -> Iterator[tuple[int, int | str]]:
    return ((each, target) for each in range(max(after, last - count) + 1, last + 1))


class JournalWriter(Journal, JournalEditor):
    """Applies the edits of the commit that follows `head`. It first brings the tables up to it."""

    def __init__(
        self, txn: Transaction, stream: int, head: Head, *, mark_damage: bool = False
    ) -> None:
        super().__init__(txn, stream, head.sequence - head.behind)
        self._position = head.position + 1
        self._head = replace(head, behind=0)
        if head.behind and (row := self.find(head.growing or "")):
            self._catch_up(row, self._last_texts(head.behind, mark_damage=mark_damage))

    def _catch_up(self, row: ItemRow, texts: list[str]) -> None:
        self.sequence += len(texts)
        item = replace(row.item, revision=row.item.revision + len(texts))
        self.txn.put(PIECES, self.prefix + number(item.sequence, item.revision), texts)
        self.txn.put(WRITES, self.prefix + number(self.sequence), (item.sequence, len(texts)))
        self.txn.put(ITEMS, self.prefix + number(item.sequence), replace(row, item=item))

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
