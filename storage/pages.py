"""Reading a journal by cursor: pages of history, and the batches of a subscription."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import TypeVar

from moorage.events.decider.output.types import TextAppended
from moorage.events.decider.schema import Commit
from moorage.events.model.items import Approval, Final, Item, Message, Status, Turn
from moorage.events.model.pages import (
    Append,
    Batch,
    Cursor,
    Direction,
    Page,
    ResetReason,
    Submission,
    Window,
)
from moorage.events.projections.editing import ItemRow
from moorage.events.projections.summary import Summary
from moorage.storage.errors import DamagedError
from moorage.storage.journal import Journal

T = TypeVar("T")

DEFAULT_PAGE_ITEMS = 40
MAX_PAGE_ITEMS = 200
MAX_BATCH_WRITES = 2000
FULL_AT_CHARS = 4 * 2**20  # of text, in a page or a batch
GROWING_ITEMS_TRACKED = 256


class UnusableCursorError(Exception):
    def __init__(self, reason: ResetReason) -> None:
        self.reason = reason


class Pages:
    def __init__(self, journal: Journal, summary: Summary, position: int = 0) -> None:
        self.position = position  # in the log
        self.journal = journal
        self.summary = summary

    def cursor(self, sequence: int) -> Cursor:
        return Cursor(self.summary.epoch, sequence)

    def check(self, cursor: Cursor) -> None:
        if cursor.epoch != self.summary.epoch:
            raise UnusableCursorError("epoch_changed")
        if cursor.sequence > self.journal.sequence:
            raise UnusableCursorError("cursor_ahead")

    def tail(self, limit: int = DEFAULT_PAGE_ITEMS) -> Page:
        return self._newest_below("tail", self.journal.sequence + 1, limit, if_empty=0)

    def before(self, cursor: Cursor, limit: int) -> Page:
        self.check(cursor)
        return self._newest_below("before", cursor.sequence, limit, if_empty=cursor.sequence)

    def after(self, cursor: Cursor, limit: int) -> Page:
        taken, submissions, reached = self.changes(cursor, limit, self.journal.whole)
        oldest = taken[0][0].item.sequence if taken else cursor.sequence + 1
        more = (any(self.journal.rows_below(oldest)), reached < self.journal.sequence)
        return self._page("after", taken, reached, more, submissions)

    def changes(
        self, cursor: Cursor, limit: int, read: Callable[[ItemRow], T]
    ) -> tuple[list[tuple[ItemRow, T]], list[Submission], int]:
        """What up to `limit` writes touched, as it is now, and the last of those writes."""
        self.check(cursor)
        journal = self.journal
        count = min(limit, journal.sequence - cursor.sequence)
        try:
            found = list(islice(journal.writes_after(cursor.sequence), count))
        except DamagedError as damage:
            raise UnusableCursorError("schema_unreadable") from damage
        if count and (len(found) < count or found[-1][0] != cursor.sequence + count):
            raise UnusableCursorError("journal_gap")
        taken: dict[int, tuple[ItemRow, T]] = {}
        message_ids, chars, reached = dict[str, None](), 0, cursor.sequence
        for _, target in found:
            if isinstance(target, str):
                message_ids[target] = None
            elif target not in taken:
                if chars >= FULL_AT_CHARS:
                    break
                taken[target] = (row := journal.row(target), read(row))
                chars += _chars_in(taken[target][1])
            reached += 1
        return [taken[each] for each in sorted(taken)], self._submissions(message_ids), reached

    def _newest_below(self, direction: Direction, below: int, limit: int, if_empty: int) -> Page:
        taken, chars, has_older = list[tuple[ItemRow, Item]](), 0, False
        for row in self.journal.rows_below(below):
            if has_older := len(taken) == limit or chars >= FULL_AT_CHARS:
                break
            taken.append((row, self.journal.whole(row)))
            chars += _chars_in(taken[-1][1])
        more = (has_older, any(self.journal.rows_from(below)))
        oldest = taken[-1][0].item.sequence if taken else if_empty
        return self._page(direction, taken[::-1], oldest, more, [])

    def _page(
        self,
        direction: Direction,
        taken: list[tuple[ItemRow, Item]],
        next_sequence: int,
        more: tuple[bool, bool],
        changed: list[Submission],
    ) -> Page:
        items = tuple(item for _, item in taken)
        sent = filter(None, map(self.journal.submission_of, items))
        submissions = {each.client_message_id: each for each in (*sent, *changed)}
        oldest, newest = (
            (self.cursor(items[0].sequence), self.cursor(items[-1].sequence))
            if items
            else (None, None)
        )
        return Page(
            session_id=self.summary.session.session_id,
            epoch=self.summary.epoch,
            fence=self.summary.session.fence,
            direction=direction,
            items=items,
            removed_item_ids=_former_ids(taken) if direction == "after" else (),
            submissions=tuple(submissions.values()),
            window=Window(oldest, newest, self.cursor(next_sequence)),
            live_cursor=self.cursor(self.journal.sequence),
            has_older=more[0],
            has_newer=more[1],
        )

    def _submissions(self, message_ids: Iterable[str]) -> list[Submission]:
        return [each for each in map(self.journal.submission, message_ids) if each]


def _former_ids(taken: Iterable[tuple[ItemRow, object]]) -> tuple[str, ...]:
    return tuple(row.former_id for row, _ in taken if row.former_id)


def _chars_in(read: object) -> int:
    """Only of what can be long."""
    match read:
        case Append(text=text) | Item(body=Status(turn_lifecycle=Turn(final=Final(text=text)))):
            return len(text)
        case Item(body=Message() as message):
            return len(message.text)
        case Item(body=Approval() as asked):
            return len(asked.detail or "") + sum(len(each["diff"]) for each in asked.changes)
    return 0


class Feed:
    """One subscriber's place in a journal.

    Batches are read from the store when the subscriber is ready for them, so there is no gap
    between catching up and following, and a slow subscriber costs no memory.
    """

    def __init__(self, cursor: Cursor, *, appends: bool) -> None:
        self.cursor = cursor
        self._appends = appends
        self._held: dict[str, int] = {}  # the revisions that this subscriber was last sent
        self._position: int | None = None  # in the log, if it has had all up to there

    def restart(self, pages: Pages) -> Page:
        page = pages.tail(MAX_PAGE_ITEMS)
        self.cursor = page.live_cursor
        self._held = {item.item_id: item.revision for item in page.items}
        return page

    def next_batch(self, pages: Pages) -> Batch:
        def unseen(row: ItemRow) -> Item | Append | None:
            item, held = row.item, self._held.pop(row.item.item_id, 0)
            self._held[item.item_id] = item.revision
            if held == item.revision:
                return None
            if self._appends and isinstance(item.body, Message) and held >= row.rewritten:
                return Append(item.item_id, item.revision, pages.journal.appended(item, held))
            return pages.journal.whole(row)

        taken, submissions, reached = pages.changes(self.cursor, MAX_BATCH_WRITES, unseen)
        while len(self._held) > GROWING_ITEMS_TRACKED:
            del self._held[next(iter(self._held))]
        self.cursor = pages.cursor(reached)
        items = tuple(each for _, each in taken if isinstance(each, Item))
        appends = tuple(each for _, each in taken if isinstance(each, Append))
        return Batch(self.cursor, items, _former_ids(taken), tuple(submissions), appends)

    def note_end(self, pages: Pages) -> None:
        """After each read of the store."""
        is_caught_up = self.cursor == pages.cursor(pages.journal.sequence)
        self._position = pages.position if is_caught_up else None

    def grown_by(self, commits: Sequence[Commit]) -> Batch | None:
        """The next batch without a read, if these stored commits only add to one text it holds."""
        events = [event for commit in commits for event in commit.events]
        grown = [event for event in events if isinstance(event, TextAppended)]
        positions = [commit.position - number for number, commit in enumerate(commits, 1)]
        if not (self._appends and len(grown) == len(events) and set(positions) == {self._position}):
            return None
        item_id = grown[0].item_id
        if item_id not in self._held or any(event.item_id != item_id for event in grown):
            return None
        self._position = commits[-1].position
        self._held[item_id] += len(grown)
        self.cursor = Cursor(self.cursor.epoch, self.cursor.sequence + len(grown))
        append = Append(item_id, self._held[item_id], "".join(event.text for event in grown))
        return Batch(self.cursor, (), (), (), (append,))
