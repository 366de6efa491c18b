"""Applying edits to a journal, wherever its items are kept."""

from __future__ import annotations

from abc import ABC, abstractmethod

import msgspec
from msgspec.structs import replace

from moorage.events.model.edits import Edit, Grow, Put, Revise, ReviseSubmission, SegmentBegan
from moorage.events.model.items import Bounded, Item, Message, Status, TextBlock, ToolCall
from moorage.events.model.pages import Submission
from moorage.events.text.cutting import bounded_output
from moorage.events.text.wording import WITHDRAWN


class ItemRow(msgspec.Struct, frozen=True, omit_defaults=True):
    """An item without its appended text. Every revision after `rewritten` was an append.

    The pieces of a call that has its `output` are what lies between the two ends of that.
    """

    item: Item
    rewritten: int
    has_pieces: bool = False
    former_id: str | None = None


class JournalReader(ABC):
    sequence: int

    @abstractmethod
    def find(self, item_id: str) -> ItemRow | None: ...

    @abstractmethod
    def submission(self, message_id: str) -> Submission | None: ...

    @abstractmethod
    def appended(self, item: Item) -> str: ...

    def item(self, item_id: str) -> Item | None:
        row = self.find(item_id)
        return self.whole(row) if row else None

    def submission_of(self, item: Item) -> Submission | None:
        is_users = isinstance(item.body, Message) and item.body.role == "user"
        return self.submission(item.item_id.removeprefix("host:")) if is_users else None

    def was_withdrawn(self, item: Item) -> bool:
        """Such a message stays in the journal, but is nobody's word."""
        sent = self.submission_of(item)
        return sent is not None and sent.reason == WITHDRAWN

    def whole(self, row: ItemRow, appended: str | None = None) -> Item:
        """The item with the text that is stored elsewhere, so that it is stored only once."""
        item = row.item
        is_needed = row.has_pieces and getattr(item.body, "output", None) is None
        text = appended or (self.appended(item) if is_needed else "")
        match body := item.body:
            case Message() if row.has_pieces:
                return replace(item, body=replace(body, blocks=(TextBlock(text),)))
            case ToolCall(output=None) if row.has_pieces:
                return replace(item, body=replace(body, output=bounded_output(text, whole=False)))
            case Status(turn_lifecycle=turn) if turn and turn.final:
                parts = (self.item(item_id) for item_id in turn.final.item_ids)
                texts = [p.body.text for p in parts if p and isinstance(p.body, Message)]
                answered = replace(turn, final=replace(turn.final, text="\n\n".join(texts)))
                return replace(item, body=replace(body, turn_lifecycle=answered))
        return item

    def output(self, row: ItemRow) -> Bounded | None:
        """Of a call, with all that is kept of it."""
        body, pieces = row.item.body, self.appended(row.item) if row.has_pieces else ""
        if not isinstance(body, ToolCall):
            return None
        if body.output is None:
            return bounded_output(pieces, whole=True)
        return replace(body.output, between=pieces)


class JournalEditor(JournalReader):
    """Each write takes the next sequence. An edit that changes nothing is no write."""

    @abstractmethod
    def _keep_item(self, row: ItemRow) -> None: ...

    @abstractmethod
    def _keep_submission(self, submission: Submission) -> None: ...

    @abstractmethod
    def _keep_piece(self, item: Item, text: str) -> None: ...

    @abstractmethod
    def _drop_pieces(self, item: Item) -> None: ...

    @abstractmethod
    def _keep_segment(self, segment: SegmentBegan) -> None: ...

    @abstractmethod
    def _rename(self, row: ItemRow, item_id: str) -> None: ...

    def apply(self, edit: Edit, at: int) -> None:
        match edit:
            case Grow():
                self.grow(edit, at)
            case Put(body=ToolCall(output=Bounded(between=between) as output)) if between:
                ends = replace(edit.body, output=replace(output, between=""))
                self._put(replace(edit, body=ends), at)
                self.grow(Grow(edit.item_id, between), at)
            case Put():
                self._put(edit, at)
            case Revise(item_id, changes, turn_id):
                if row := self.find(item_id):
                    body = replace(row.item.body, **changes)
                    self._revise(
                        row, replace(row.item, body=body, turn_id=turn_id or row.item.turn_id)
                    )
            case Submission():
                self._submit(edit)
            case ReviseSubmission(message_id, changes):
                stored = self.submission(message_id)
                assert stored is not None, "a message is queued before anything else befalls it"
                if (revised := replace(stored, **changes)) != stored:
                    self._submit(revised)
            case SegmentBegan():
                self._keep_segment(edit)

    def grow(self, grow: Grow, at: int, writes: int = 1) -> None:
        """`writes` is the number of appends in a row that `grow` holds the text of."""
        if row := self.find(grow.item_id):
            grown = replace(row.item, revision=row.item.revision + writes)
            row = replace(row, item=grown, has_pieces=True)
        elif grow.body:
            item = Item(grow.item_id, writes, self.sequence + 1, at, grow.body, grow.turn_id)
            row = ItemRow(item, 1, True)
        else:
            return
        self.sequence += writes
        self._keep_item(row)
        self._keep_piece(row.item, grow.text)

    def _put(self, put: Put, at: int) -> None:
        row = (self.find(put.was) if put.was else None) or self.find(put.item_id)
        if row is None:
            self.sequence += 1
            at = put.at or at
            item = Item(put.item_id, 1, self.sequence, at, put.body, put.turn_id, put.recovered)
            self._keep_item(ItemRow(item, rewritten=1))
            return
        if row.item.item_id != put.item_id:
            self._rename(row, put.item_id)
            row = replace(row, former_id=row.item.item_id)
        item = replace(row.item, item_id=put.item_id, body=put.body)
        item = replace(item, turn_id=put.turn_id, recovered=put.recovered)
        if row.has_pieces and not put.keep_appended:
            self._drop_pieces(item)
            self._rewrite(replace(row, has_pieces=False), item)
        else:
            self._revise(row, item)

    def _revise(self, row: ItemRow, item: Item) -> None:
        if item != row.item:
            self._rewrite(row, item)

    def _rewrite(self, row: ItemRow, item: Item) -> None:
        self.sequence += 1
        revision = item.revision + 1
        self._keep_item(replace(row, item=replace(item, revision=revision), rewritten=revision))

    def _submit(self, submission: Submission) -> None:
        self.sequence += 1
        self._keep_submission(submission)
