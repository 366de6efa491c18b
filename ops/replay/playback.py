"""Folding a recording into the state and the journal of any moment, writing to no store."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

import msgspec
from msgspec.structs import replace

from moorage.events.decider.kinds import SESSION
from moorage.events.decider.output.types import OutputAppended, TextAppended
from moorage.events.decider.schema import Commit, Event, State
from moorage.events.model.edits import Grow, SegmentBegan
from moorage.events.model.items import Item
from moorage.events.model.pages import Submission
from moorage.events.projections.editing import ItemRow, JournalEditor

MAX_STRETCH = 4096
ITEMS_IN_MEMORY = 1024
_STREAMING = (TextAppended, OutputAppended)
_SHELVED = msgspec.msgpack.Decoder(tuple[ItemRow, str])


class Step(NamedTuple):
    """A commit's events, from the one numbered `first_number` on.

    Or a stretch of appends to one text, in commits that follow each other, `joined` into the last.
    """

    commit: Commit
    began_at: int
    joined: int = 1
    first_number: int = 1


def steps(commits: Iterable[Commit]) -> Iterator[Step]:
    """A stretch can begin with a commit's last event, and end with one's first."""
    stretch: list[Commit] = []
    item_id, number = None, 1  # of the stretch's first event, within its commit
    try:
        for commit in commits:
            events = commit.events
            first = events[0]
            goes_on = isinstance(first, _STREAMING) and first.item_id == item_id
            taken = int(goes_on and 0 < len(stretch) < MAX_STRETCH)
            if taken:
                stretch.append(commit)
                if len(events) == 1:
                    continue
            if stretch:
                yield _joined(stretch, number)
                stretch = []
            if isinstance(last := events[-1], _STREAMING):
                stretch, item_id, number = (
                    [replace(commit, events=(last,))],
                    last.item_id,
                    len(events),
                )
            if rest := events[taken : len(events) - len(stretch)]:
                part = commit if len(rest) == len(events) else replace(commit, events=rest)
                yield Step(part, commit.at, first_number=taken + 1)
    except Exception:
        yield from [_joined(stretch, number)] if stretch else ()  # all before damage is shown
        raise
    yield from [_joined(stretch, number)] if stretch else ()


def _joined(stretch: list[Commit], number: int) -> Step:
    if len(stretch) == 1:
        return Step(stretch[0], stretch[0].at, first_number=number)
    text = "".join([commit.events[0].text for commit in stretch])  # type: ignore[union-attr]
    event = replace(stretch[0].events[0], text=text)
    return Step(replace(stretch[-1], events=(event,)), stretch[0].at, len(stretch))


class ScratchJournal(JournalEditor):
    """Items that have not changed lately are shelved in a temporary file."""

    def __init__(self, shelf: IO[bytes]) -> None:
        self.sequence = 0
        self.submissions: dict[str, Submission] = {}
        self._shelf = shelf
        self._shelf_bytes = 0
        self._ids: dict[int, str] = {}  # by sequence
        self._places: dict[str, tuple[int, int] | None] = {}
        self._rows: dict[str, ItemRow] = {}
        self._pieces: dict[str, list[str]] = {}

    def item_ids(self) -> list[str]:
        return list(self._ids.values())

    def find(self, item_id: str) -> ItemRow | None:
        if item_id not in self._rows and (place := self._places.get(item_id)):
            row, text = _SHELVED.decode(os.pread(self._shelf.fileno(), *place))
            self._hold(row)
            self._pieces[item_id] = [text]
        return self._rows.get(item_id)

    def item(self, item_id: str) -> Item | None:
        """Most of a long journal is read once, at the end, and need not be taken off the shelf."""
        if item_id not in self._rows and (place := self._places.get(item_id)):
            row, text = _SHELVED.decode(os.pread(self._shelf.fileno(), *place))
            return self.whole(row, text)
        return super().item(item_id)

    def submission(self, message_id: str) -> Submission | None:
        return self.submissions.get(message_id)

    def appended(self, item: Item) -> str:
        return "".join(self._pieces.get(item.item_id, ()))

    def _hold(self, row: ItemRow) -> None:
        self._rows.pop(row.item.item_id, None)
        self._rows[row.item.item_id] = row
        if len(self._rows) > ITEMS_IN_MEMORY:
            pile = bytearray()
            for item_id in list(self._rows)[: ITEMS_IN_MEMORY // 2]:
                shelved = self._rows.pop(item_id), "".join(self._pieces.pop(item_id, ()))
                if self._places[item_id] is None:
                    data = msgspec.msgpack.encode(shelved)
                    self._places[item_id] = len(data), self._shelf_bytes + len(pile)
                    pile += data
            self._shelf_bytes += self._shelf.write(pile)
            self._shelf.flush()

    def _keep_item(self, row: ItemRow) -> None:
        self._ids[row.item.sequence] = row.item.item_id
        self._places[row.item.item_id] = None
        self._hold(row)

    def _rename(self, row: ItemRow, item_id: str) -> None:
        former = row.item.item_id
        self._pieces[item_id] = self._pieces.pop(former, [])
        del self._rows[former], self._places[former]

    def _keep_submission(self, submission: Submission) -> None:
        self.submissions[submission.client_message_id] = submission

    def _keep_piece(self, item: Item, text: str) -> None:
        self._pieces.setdefault(item.item_id, []).append(text)

    def _drop_pieces(self, item: Item) -> None:
        self._pieces.pop(item.item_id, None)

    def _keep_segment(self, segment: SegmentBegan) -> None:
        pass


class Playback:
    def __init__(self, shelf: IO[bytes]) -> None:
        self.state = State()
        self.journal = ScratchJournal(shelf)
        self.at = 0

    def play(self, step: Step) -> None:
        self.state, self.at = SESSION.fold(self.state, step.commit), step.commit.at
        for event in step.commit.events:
            self._edit(event, step)

    def _edit(self, event: Event, step: Step) -> None:
        for edit in SESSION.edits(event, step.began_at):
            if isinstance(edit, Grow):
                self.journal.grow(edit, step.began_at, step.joined)
            else:
                self.journal.apply(edit, step.began_at)

    def items(self, newest: int | None = None) -> Iterator[Item]:
        item_ids = self.journal.item_ids()
        return filter(None, map(self.journal.item, item_ids[-newest:] if newest else item_ids))
