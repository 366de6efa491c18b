"""Keeps the search index from falling far behind the log."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from pathlib import Path

from moorage.actors.runtime.mail import mail_of
from moorage.events.decider.imports.types import PastImported
from moorage.events.decider.injected_items.types import ItemsRecorded
from moorage.events.decider.lifecycle.types import Create
from moorage.events.decider.schema import Commit
from moorage.ops.gateway.offloading import WORK_TIMEOUT_S
from moorage.ops.workers import Worker, WorkerError
from moorage.storage.views import is_only_streaming

# The search index is left this far behind, which a search makes up for in a fraction of a second.
MAX_UNINDEXED_EVENTS = 5000


class Indexer:
    def __init__(self, reader: Worker, data: Path) -> None:
        self._reader = reader
        self._data = str(data)
        self._post = mail_of(asyncio.get_running_loop()).post
        self._unindexed = 0
        self._indexing: asyncio.Task[None] | None = None

    async def stop(self) -> None:
        if self._indexing:
            self._indexing.cancel()
            await asyncio.wait([self._indexing])

    def hear(self, commit: Commit) -> None:
        """From any thread. The count need not be exact."""
        # A backlog is not worth a worker while it only waits.
        if is_only_streaming(commit) or (isinstance(commit.input, Create) and commit.input.task):
            return
        self._unindexed += sum(
            len(each.entries) if isinstance(each, PastImported | ItemsRecorded) else 1
            for each in commit.events
        )
        if self._unindexed > MAX_UNINDEXED_EVENTS:
            self._unindexed = 0
            self._post(self.catch_up)

    def catch_up(self) -> None:
        if self._indexing is None or self._indexing.done():
            self._indexing = asyncio.create_task(self._index())

    async def _index(self) -> None:
        with suppress(WorkerError):  # the next search says so
            while not await self._reader.call("catch_up", self._data, timeout_s=WORK_TIMEOUT_S):
                pass
