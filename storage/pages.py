"""Reading a journal by cursor: pages of history, and the batches of a subscription."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice

from moorage.events.editing import ItemRow
from moorage.events.shapes import (
    Append,
    Batch,
    Cursor,
    Direction,
    Item,
    Message,
    Page,
    ResetReason,
    Submission,
    Window,
)
from moorage.events.summary import Summary
from moorage.storage.errors import DamagedError
from moorage.storage.journal import Journal
from moorage.storage.schema import WRITES
from moorage.storage.tables import number

DEFAULT_PAGE_ITEMS = 40
MAX_PAGE_ITEMS = 200
MAX_BATCH_WRITES = 2000
GROWING_ITEMS_TRACKED = 256


class UnusableCursorError(Exception):
    def __init__(self, reason: ResetReason) -> None:
        self.reason = reason


class Pages:
    def __init__(self, journal: Journal, summary: Summary) -> None:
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
        rows, submissions, reached = self.changes(cursor, limit)
        oldest = rows[0].item.sequence if rows else cursor.sequence + 1
        has_older = any(self.journal.rows_below(oldest))
        has_newer = reached < self.journal.sequence
        return self._page("after", rows, reached, (has_older, has_newer), submissions)

    def changes(self, cursor: Cursor, limit: int) -> tuple[list[ItemRow], list[Submission], int]:
        """What the next `limit` writes touched, as it is now, and the last of those writes."""
        self.check(cursor)
        journal = self.journal
        count = min(limit, journal.sequence - cursor.sequence)
        try:
            writes = journal.txn.scan(WRITES, journal.prefix, number(cursor.sequence + 1))
            found = list(islice(writes, count))
        except DamagedError as damage:
            raise UnusableCursorError("schema_unreadable") from damage
        if count and (len(found) < count or found[-1][0][8:] != number(cursor.sequence + count)):
            raise UnusableCursorError("journal_gap")
        targets = [target for _, target in found]
        rows = [journal.row(each) for each in sorted({t for t in targets if isinstance(t, int)})]
        message_ids = dict.fromkeys(target for target in targets if isinstance(target, str))
        return rows, self._submissions(message_ids), cursor.sequence + count

    def _newest_below(self, direction: Direction, below: int, limit: int, if_empty: int) -> Page:
        rows = list(islice(self.journal.rows_below(below), limit + 1))
        more = (len(rows) > limit, any(self.journal.rows_from(below)))
        rows = rows[:limit][::-1]
        return self._page(direction, rows, rows[0].item.sequence if rows else if_empty, more, [])

    def _page(
        self,
        direction: Direction,
        rows: list[ItemRow],
        next_sequence: int,
        more: tuple[bool, bool],
        changed: list[Submission],
    ) -> Page:
        items = tuple(map(self.journal.whole, rows))
        sent = (item.item_id.removeprefix("host:") for item in items if _is_users(item))
        submissions = {each.client_message_id: each for each in self._submissions(sent) + changed}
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
            removed_item_ids=_former_ids(rows) if direction == "after" else (),
            submissions=tuple(submissions.values()),
            window=Window(oldest, newest, self.cursor(next_sequence)),
            live_cursor=self.cursor(self.journal.sequence),
            has_older=more[0],
            has_newer=more[1],
        )

    def _submissions(self, message_ids: Iterable[str]) -> list[Submission]:
        return [each for each in map(self.journal.submission, message_ids) if each]


def _former_ids(rows: list[ItemRow]) -> tuple[str, ...]:
    return tuple(row.former_id for row in rows if row.former_id)


def _is_users(item: Item) -> bool:
    return isinstance(item.body, Message) and item.body.role == "user"


class Feed:
    """One subscriber's place in a journal.

    Batches are read from the store when the subscriber is ready for them, so there is no gap
    between catching up and following, and a slow subscriber costs no memory.
    """

    def __init__(self, cursor: Cursor, *, appends: bool) -> None:
        self.cursor = cursor
        self._appends = appends
        self._held: dict[str, int] = {}  # the revisions that this subscriber was last sent

    def restart(self, pages: Pages) -> Page:
        page = pages.tail(MAX_PAGE_ITEMS)
        self.cursor = page.live_cursor
        self._held = {item.item_id: item.revision for item in page.items}
        return page

    def next_batch(self, pages: Pages) -> Batch:
        rows, submissions, reached = pages.changes(self.cursor, MAX_BATCH_WRITES)
        items, appends = [], []
        for row in rows:
            item, held = row.item, self._held.pop(row.item.item_id, 0)
            self._held[item.item_id] = item.revision
            if held == item.revision:
                continue
            if self._appends and isinstance(item.body, Message) and held >= row.rewritten:
                text = pages.journal.appended(item, held)
                appends.append(Append(item.item_id, item.revision, text))
            else:
                items.append(pages.journal.whole(row))
        while len(self._held) > GROWING_ITEMS_TRACKED:
            del self._held[next(iter(self._held))]
        self.cursor = pages.cursor(reached)
        removed = _former_ids(rows)
        return Batch(self.cursor, tuple(items), removed, tuple(submissions), tuple(appends))
