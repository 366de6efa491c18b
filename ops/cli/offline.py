"""Reading the store directly, for when no host runs."""

from __future__ import annotations

from itertools import islice
from typing import Self

from moorage.events.model.pages import Cursor, Direction
from moorage.events.model.results import Found
from moorage.events.model.session import Session, Source, Waiting
from moorage.ops.client import RefusedError
from moorage.ops.errors import MoorageError
from moorage.ops.gateway import reads
from moorage.ops.gateway.framing import RpcError
from moorage.ops.protocol import FindParams, History, HistoryParams, Named, Output, OutputParams
from moorage.storage import queries, search
from moorage.storage.folder import DataFolder
from moorage.storage.pages import MAX_PAGE_ITEMS
from moorage.storage.store import DATA_FILE, Store


class Offline:
    def __init__(self, folder: DataFolder) -> None:
        self._index = folder.search_index
        self.store = Store(folder.log, readonly=True) if (folder.log / DATA_FILE).exists() else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.store:
            self.store.close()

    def find(self, name: str) -> Named:
        return reads.find(self.store, FindParams(name)) if self.store else Named((), 0)

    def sessions(
        self, *, archived: bool = False, reviewers: bool = False, limit: int | None = None
    ) -> list[Session]:
        if self.store is None:
            return []
        with self.store.read() as txn:
            sources: tuple[Source, ...] = ("guardian",) if reviewers else ("client", "task")
            listed = queries.listed(txn, archived=archived, sources=sources)
            return [each for _, each in islice(listed, limit)]

    def describe(self, session_id: str) -> Session:
        if self.store:
            with self.store.read() as txn:
                if row := queries.find(txn, session_id):
                    return row.summary.session
        raise RefusedError(queries.NoSessionError(session_id).refusal)

    def history(self, session_id: str, direction: Direction, cursor: Cursor | None) -> History:
        assert self.store is not None, "a session was found in it"
        with self.store.read() as txn:
            return reads.history(txn, HistoryParams(session_id, direction, cursor, MAX_PAGE_ITEMS))

    def output(self, session_id: str, sequence: int) -> Output:
        assert self.store is not None, "a session was found in it"
        with self.store.read() as txn:
            try:
                return reads.output(txn, OutputParams(session_id, sequence))
            except RpcError as error:
                raise MoorageError(str(error)) from error

    def approvals(self) -> tuple[Waiting, ...]:
        if self.store is None:
            return ()
        with self.store.read() as txn:
            return tuple(queries.waiting(txn))

    def search(self, text: str, *, session_id: str | None, limit: int, cursor: int | None) -> Found:
        if self.store is None:
            return Found((), None, True)
        return search.find(self.store, self._index, text, session_id, cursor, limit)
