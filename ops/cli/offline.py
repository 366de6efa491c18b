"""Reading the store directly, for when no host runs."""

from __future__ import annotations

import sys
from typing import Self

from moorage.actors.machine.checkpoints.store import names_in
from moorage.actors.runtime.shared import wall_clock_ms
from moorage.events.model.base import Nothing
from moorage.events.model.checkpoints import Shelf
from moorage.events.model.identity import Identity
from moorage.events.model.pages import Cursor, Direction
from moorage.events.model.reports import Report, joined
from moorage.events.model.results import Found
from moorage.events.model.session import Session, Source, Waiting
from moorage.events.model.usage_reports import Grouping, HostUsage
from moorage.ops import config, protocol
from moorage.ops.client import RefusedError
from moorage.ops.errors import MoorageError
from moorage.ops.gateway.framing import RpcError
from moorage.ops.gateway.methods import checkpoints, spending
from moorage.ops.gateway.reads import Read
from moorage.ops.gateway.table import TABLE
from moorage.ops.protocol import P, R
from moorage.ops.protocol.reports import REPORT, ReportParams
from moorage.ops.protocol.spending import HostUsageParams
from moorage.storage import queries, search
from moorage.storage.folder import DataFolder
from moorage.storage.pages import MAX_PAGE_ITEMS
from moorage.storage.store import DATA_FILE, Store


class Offline:
    def __init__(self, folder: DataFolder) -> None:
        self._index, self._data, self._config = folder.search_index, folder.path, folder.config
        self.store = Store(folder.log, readonly=True) if (folder.log / DATA_FILE).exists() else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.store:
            self.store.close()

    def _call(self, method: protocol.Method[P, R], params: P) -> R:
        """By the same row as a host would."""
        run = TABLE[method.name].run
        assert self.store is not None, "only what was found in it is asked for"
        assert isinstance(run, Read), f"{method.name} needs a host"
        try:
            result: R = run.from_store(self.store, params)
        except queries.NoSessionError as missing:
            raise RefusedError(missing.refusal) from missing
        except RpcError as error:
            raise MoorageError(str(error)) from error
        return result

    def find(self, name: str) -> protocol.Named:
        if self.store is None:
            return protocol.Named((), 0)
        return self._call(protocol.FIND, protocol.FindParams(name))

    def sessions(
        self, *, archived: bool = False, reviewers: bool = False, limit: int | None = None
    ) -> list[Session]:
        sources: tuple[Source, ...] = ("guardian",) if reviewers else ("client", "task")
        params = protocol.ListParams(archived, sources, limit or sys.maxsize - 1)
        return list(self._call(protocol.LIST, params).sessions) if self.store else []

    def describe(self, session_id: str) -> Session:
        if self.store is None:
            raise RefusedError(queries.NoSessionError(session_id).refusal)
        return self._call(protocol.DESCRIBE, protocol.SessionParams(session_id))

    def history(
        self, session_id: str, direction: Direction, cursor: Cursor | None
    ) -> protocol.History:
        params = protocol.HistoryParams(session_id, direction, cursor, MAX_PAGE_ITEMS)
        return self._call(protocol.HISTORY, params)

    def output(self, session_id: str, sequence: int) -> protocol.Output:
        return self._call(protocol.OUTPUT, protocol.OutputParams(session_id, sequence))

    def report(self, since: int, *, per_outcome: int | None) -> Report:
        if self.store is None:
            return Report(since, (), {}, None)
        pages = [self._call(REPORT, ReportParams(since, per_outcome))]
        while cursor := pages[-1].next_cursor:
            pages.append(self._call(REPORT, ReportParams(since, cursor=cursor)))
        return joined(pages)

    def host_usage(self, since: int | None, *, by: Grouping) -> HostUsage:
        settings = config.parse(self._config, config.read(self._config))
        return spending.host_usage(
            self.store, settings, HostUsageParams(since, by), wall_clock_ms()
        )

    def checkpoints(self, session_id: str) -> tuple[protocol.Checkpoint, ...]:
        def survey(identity: Identity, shelf: Shelf) -> set[str] | None:
            return None if identity.placement else names_in(self._data, shelf)

        assert self.store is not None, "only what was found in it is asked for"
        return checkpoints.listed(self.store, session_id, survey).checkpoints

    def approvals(self) -> tuple[Waiting, ...]:
        return self._call(protocol.APPROVALS, Nothing()).approvals if self.store else ()

    def search(self, text: str, *, session_id: str | None, limit: int, cursor: int | None) -> Found:
        if self.store is None:
            return Found((), None, True)
        return search.find(self.store, self._index, text, session_id, cursor, limit)
