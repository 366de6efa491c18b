"""A stream's commits and frames, wherever they are kept."""

from __future__ import annotations

import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from moorage.events.decider.kinds import SESSION, kind_of
from moorage.events.decider.lifecycle.types import SessionCreated
from moorage.events.decider.loop import Kind
from moorage.events.decider.schema import Commit, State
from moorage.events.model.identity import Identity
from moorage.events.replay.scrubbing import Scrubber, masked_texts
from moorage.events.text.redaction import Redactor
from moorage.ops.errors import MoorageError
from moorage.storage import log, queries, schema, streams
from moorage.storage.errors import DamagedError
from moorage.storage.frames import FrameFiles, KeptFrame
from moorage.storage.store import Store
from moorage.storage.tables import Table, number

COMMITS_PER_BACKWARD_READ = 256
BYTES_PER_READ = 128 * 1024  # what is decoded at once should fit the processor's cache
READS_PER_RELEASE = 64


class Recording(ABC):
    length: int  # the last position
    kind: Kind[Any] = SESSION
    address: str | None = None  # unless it is a session

    @abstractmethod
    def commits(self, first: int = 1, last: int | None = None) -> Iterator[Commit]: ...

    @abstractmethod
    def frames(self) -> Iterator[KeptFrame]: ...

    def skimmed(self, last: int, first: int = 1) -> Iterator[Commit]:
        """As `commits`, but an `Observed` input may be `Unread`."""
        return self.commits(first, last)

    def latest_state(self) -> State | None:
        """If a session's is at hand with no fold of its whole log. It may be past `length`."""
        return None

    def commit(self, position: int) -> Commit:
        return next(self.commits(position, position))

    def backwards(self, position: int) -> Iterator[Commit]:
        for last in range(position, 0, -COMMITS_PER_BACKWARD_READ):
            yield from reversed(
                list(self.commits(max(1, last - COMMITS_PER_BACKWARD_READ + 1), last))
            )

    @property
    def identity(self) -> Identity:
        first = next(iter(self.commit(1).events), None)
        if not isinstance(first, SessionCreated):
            raise MoorageError("This log does not begin with the creation of a session.")
        return first.identity


class Stored(Recording):
    """As it is now. Each read is a short transaction, so a running host is not held up."""

    def __init__(self, store: Store, session_id: str, frames: FrameFiles) -> None:
        self._store = store
        self._session_id = session_id
        self._frames = frames
        self._reads = itertools.count(1)
        with store.read() as txn:
            if stream := ":" in session_id and streams.host_wide(txn).get(session_id):
                self.kind, self.address = kind_of(session_id), session_id
            self._stream = stream or queries.need(txn, session_id).stream
            self.length = txn.need(schema.HEADS, number(self._stream)).position

    def commits(self, first: int = 1, last: int | None = None) -> Iterator[Commit]:
        return self._commits(schema.log_of(self.kind), first, last or self.length)

    def skimmed(self, last: int, first: int = 1) -> Iterator[Commit]:
        table = schema.log_of(self.kind) if self.address else schema.SKIMMED_LOG
        return self._commits(table, first, last)

    def latest_state(self) -> State | None:
        with suppress(DamagedError), self._store.read() as txn:
            return None if self.address else log.load(txn, self._session_id.lower()).state
        return None

    def related(self, *, reviewers: bool, threads: bool) -> list[Stored]:
        with self._store.read() as txn:
            below = queries.descendants(txn, self._session_id) * threads
            found = below or queries.reviewers(txn, self._session_id)
            sources = (queries.need(txn, each).summary.session.source for each in found)
            found = [e for e, s in zip(found, sources, strict=True) if reviewers or s != "guardian"]
        return [Stored(self._store, each, self._frames.beside(each.lower())) for each in found]

    def _commits(self, table: Table[Commit], position: int, last: int) -> Iterator[Commit]:
        while position <= last:
            entries = self._read(position, last)
            if not entries:
                raise self._missing(position)
            one_by_one = (schema.log_of(self.kind).unpack(key, value) for key, value in entries)
            for commit in table.unpack_all(entries) or one_by_one:
                if commit.position != position:
                    raise self._missing(position)
                position += 1
                yield commit

    def _read(self, first: int, last: int) -> list[tuple[bytes, bytes]]:
        entries, size, end = [], 0, number(self._stream, last)
        with self._store.read() as txn:
            for entry in txn.raw(schema.LOG, number(self._stream, first)):
                if entry[0] > end or size > BYTES_PER_READ:
                    break
                entries.append(entry)
                size += len(entry[1])
        if next(self._reads) % READS_PER_RELEASE == 0:
            self._store.release_pages()
        return entries

    def _missing(self, position: int) -> Exception:
        with self._store.read() as txn:
            row = queries.find(txn, self._session_id)
        if not self.address and (row is None or row.stream != self._stream):
            return MoorageError(f"Session {self._session_id} was deleted meanwhile.")
        return DamagedError(f"The log has no sound record at position {position}.")

    def frames(self) -> Iterator[KeptFrame]:
        return self._frames.read()


class Redacted(Recording):
    """For what leaves the machine. Frames were redacted when they were kept."""

    def __init__(self, recording: Recording, redactor: Redactor) -> None:
        self._recording = recording
        self._redactor = redactor
        self._masked = masked_texts(recording.commits(), redactor)
        self.length = recording.length

    def commits(self, first: int = 1, last: int | None = None) -> Iterator[Commit]:
        scrubber = Scrubber(self._redactor, self._masked)
        for commit in self._recording.commits(1, last):
            if commit.position >= first:
                yield scrubber.commit(commit)
            else:
                scrubber.pass_over(commit)

    def frames(self) -> Iterator[KeptFrame]:
        return self._recording.frames()
