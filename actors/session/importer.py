"""The actor that reads one transcript into its session, a batch to a commit."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import msgspec

from moorage.actors.codecs.registry import CODECS
from moorage.actors.codecs.transcripts.reader import Place, Reader, Transcripts, short_title
from moorage.actors.errors import LaunchError
from moorage.actors.runtime.actor import Actor
from moorage.actors.runtime.runners import Runner
from moorage.actors.runtime.shared import Runtime
from moorage.actors.session import forks
from moorage.events.decider.imports.types import (
    FromTranscript,
    ReadTranscript,
    TranscriptEnded,
    TranscriptRead,
)
from moorage.events.model.conversation import conversation_id
from moorage.events.model.items import PastItem, Status
from moorage.events.model.results import ImportReport
from moorage.events.text.redaction import Redactor
from moorage.storage import schema
from moorage.storage.journal import Journal
from moorage.storage.log import Loaded
from moorage.storage.pages import MAX_PAGE_ITEMS
from moorage.storage.tables import number

BATCH_ITEMS = 500
BATCH_BYTES = 512 * 1024
CHECK_EVERY_S = 0.2


@dataclass(frozen=True)
class Feed:
    """To the session. `stored` is set once the input has been committed."""

    given: FromTranscript
    stored: Future[None]


class _CalledOffError(Exception):
    pass


class Known:
    """What a journal holds already. Ids are kept as hashes, since there may be a million."""

    def __init__(self) -> None:
        self.items: set[int] = set()
        self.live_turns: set[int] = set()
        self.unfinished: set[int] = set()
        self.turnless: set[int] = set()

    def note(self, item_id: str, turn_id: str | None, body: object) -> None:
        self.items.add(hash(item_id))
        if turn_id is None:
            self.turnless.add(hash(item_id))
        if isinstance(body, Status) and (turn := body.turn_lifecycle):
            if not item_id.startswith("legacy:"):
                self.live_turns.add(hash(turn_id))
            elif turn.outcome is None:
                self.unfinished.add(hash(item_id))

    def note_sent(self, provider_item_id: str) -> None:
        self.items.add(hash(("sent", provider_item_id)))

    def wants(self, entry: PastItem) -> bool:
        """A turn that ran under Moorage is recorded whole, in part under other ids.

        So is one that an earlier release imported without knowing it for a turn.
        """
        was_sent = hash(("sent", entry.item_id)) in self.items
        if entry.turn_id and (was_sent or hash(entry.item_id) in self.turnless):
            self.live_turns.add(hash(entry.turn_id))
        if hash(entry.turn_id) in self.live_turns:
            return False
        if isinstance(entry.body, Status) and hash(entry.item_id) in self.unfinished:
            return entry.body.turn_lifecycle is not None and bool(entry.body.turn_lifecycle.outcome)
        return hash(entry.item_id) not in self.items


class Importer(Actor[None]):
    """It skips what the journal has, so after a crash it simply starts again."""

    def __init__(
        self,
        runtime: Runtime,
        loaded: Loaded,
        effect: ReadTranscript,
        feed: Callable[[Feed], object],
    ) -> None:
        super().__init__()
        self._runtime = runtime
        self._identity = loaded.state.identity
        self._stream = loaded.stream or 0
        self._feed = feed
        self.effect = effect
        self.called_off = threading.Event()
        self.log_fields = {"session_id": self._identity.session_id}

    def on_launch(self) -> None:
        self.ref.stop()
        identity = self._identity
        redactor = Redactor([self._runtime.token, *self._runtime.launcher.likely_secrets(identity)])
        reader = Reader(identity.provider, conversation_id(self.effect.handle), redactor)
        error = None
        with suppress(_CalledOffError):
            try:
                if copy := self.effect.copy:
                    self._store_all(forks.entries(self._runtime.store, copy), reader)
                elif transcripts := CODECS[identity.provider].transcripts:
                    self._import(transcripts, reader)
            except LaunchError as failure:
                error = str(failure)
            except OSError as failure:
                error = f"{failure.filename or 'It'} cannot be read: {failure.strerror}."
            notes = reader.notes
            warnings = tuple(map(redactor.text, notes.warnings))
            title = reader.title and short_title(reader.title)
            report, error = (
                ImportReport(0, warnings, notes.warning_count),
                error and redactor.text(error),
            )
            self._store(TranscriptEnded(self.effect.id, report, error, title, reader.usage))

    def handle(self, message: None) -> None:
        pass

    def on_exit(self, failure: BaseException | None) -> None:
        if failure:
            cause = "The host failed on this transcript. See its log."
            self._feed(Feed(TranscriptEnded(self.effect.id, error=cause), Future()))

    def _import(self, transcripts: Transcripts, reader: Reader) -> None:
        place, given = self._runtime.launcher.place(self._identity), self.effect.path
        own = transcripts.own_file
        with nullcontext(Path(given)) if given else own(reader.conversation, place) as path:
            if path:
                self._store_all(_entries(transcripts, path, reader, place), reader)
        if given:
            try:
                transcripts.install(Path(given), reader.conversation, place, reader.notes)
            except (LaunchError, OSError) as failure:
                reader.notes.warn(f"To go on with it, mend this and import it again: {failure}")

    def _store_all(self, entries: Iterator[PastItem], reader: Reader) -> None:
        known, size, added = self._known(), 0, 0
        batch: list[PastItem] = []
        for entry in entries:
            if self.called_off.is_set():
                raise _CalledOffError
            if hash(entry.item_id) not in known.items if self.effect.copy else known.wants(entry):
                added += hash(entry.item_id) not in known.items
                known.note(entry.item_id, entry.turn_id, entry.body)
                batch.append(entry)
                size += len(msgspec.json.encode(entry))
            if len(batch) >= BATCH_ITEMS or size >= BATCH_BYTES:
                self._store_batch(batch, added, reader)
                batch, size, added = [], 0, 0
        if batch:
            self._store_batch(batch, added, reader)

    def _store_batch(self, batch: list[PastItem], added: int, reader: Reader) -> None:
        share = round(reader.notes.share, 4)
        self._store(TranscriptRead(self.effect.id, tuple(batch), added, share))
        self._runtime.store.release_pages()

    def _store(self, given: FromTranscript) -> None:
        stored: Future[None] = Future()
        self._feed(Feed(given, stored))
        while not stored.done():
            if self.called_off.is_set():
                raise _CalledOffError
            with suppress(TimeoutError):
                stored.result(CHECK_EVERY_S)

    def _known(self) -> Known:
        """A page to a transaction, so that none stays open for long."""
        known, store, sequence = Known(), self._runtime.store, 0
        while True:
            with store.read() as txn:
                rows = Journal(txn, self._stream, 0).rows_from(sequence + 1)
                items = [row.item for row in islice(rows, MAX_PAGE_ITEMS)]
            store.release_pages()
            if not items:
                break
            sequence = items[-1].sequence
            for item in items:
                known.note(item.item_id, item.turn_id, item.body)
        with store.read() as txn:
            for _, submission in txn.scan(schema.SUBMISSIONS, number(self._stream)):
                known.note_sent(submission.provider_item_id or "")
        return known


def _entries(
    transcripts: Transcripts, path: Path, reader: Reader, place: Place
) -> Iterator[PastItem]:
    yield from transcripts.read(path, reader, place)
    reader.end_turn()
    yield from reader.taken()


class ImportRunner(Runner[ReadTranscript]):
    _importer: Importer | None = None

    def start(self, loaded: Loaded, effect: ReadTranscript) -> None:
        self._importer = Importer(self.scene.runtime, loaded, effect, self.scene.report)
        self._importer.launch()

    def call_off(self, effect: ReadTranscript) -> None:
        self.leave()

    def leave(self) -> None:
        if self._importer:
            self._importer.called_off.set()
