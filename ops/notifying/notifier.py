"""Works off the outbox: a task and a worker for each destination, so that none holds up another."""

from __future__ import annotations

import asyncio
import logging
from contextlib import suppress
from functools import partial

from moorage.actors.runtime.shared import wall_clock_ms
from moorage.events.projections.notifications import Occasion
from moorage.ops.config import Config, service_of
from moorage.ops.hub import Hub
from moorage.ops.metrics import Metrics
from moorage.ops.notifying import wording
from moorage.ops.protocol import Notice
from moorage.ops.workers import Worker, WorkerError
from moorage.storage import outbox, queries
from moorage.storage.errors import StoreError
from moorage.storage.store import Store

logger = logging.getLogger(__name__)

SEND_TIMEOUT_S = 60
FIRST_RETRY_S, MAX_RETRY_S = 1, 300
MAX_AGE_MS = 24 * 3600 * 1000
SENT_SINGLY, MAX_DIGEST = 3, 10
# So that a busy host sends a service about one message a second, and looks no more often.
PAUSE_S = 1
MAX_STALL_CHECK_S = 10


class Notifier:
    def __init__(self, store: Store, config: Config, hub: Hub, metrics: Metrics) -> None:
        self._store = store
        self._config = config
        self._hub = hub
        self._metrics = metrics
        self._tasks: list[asyncio.Task[None]] = []

    def start(self, base_url: str) -> None:
        """Before any session wakes, so that a new destination misses nothing of this host's."""
        urls = tuple(dict.fromkeys(self._config.notifications.urls))
        with suppress(StoreError):  # on a full disk, each task tries again
            self._store.write(partial(outbox.keep_destinations, destinations=urls))
        work = [self._watch_for_stalls(), *(self._serve(url, urls, base_url) for url in urls)]
        self._tasks = list(map(asyncio.create_task, work))

    async def stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _watch_for_stalls(self) -> None:
        """Silence makes no commit, so it is looked for."""
        known: set[str] = set()
        while True:
            await asyncio.sleep(min(MAX_STALL_CHECK_S, self._config.stall_seconds / 2))
            with suppress(StoreError):
                stalled = self._metrics.stalled()
                for key in stalled - known:
                    await asyncio.to_thread(self._note_stall, key)
                known = stalled

    def _note_stall(self, key: str) -> None:
        with self._store.read() as txn:
            row = queries.find(txn, key)
        if row and row.summary.latest_turn_item_id and row.summary.session.source != "guardian":
            where = (row.summary.session.session_id, row.summary.latest_turn_item_id)
            occasion = Occasion("stalled", *where, wall_clock_ms())
            self._store.write(partial(outbox.add_once, occasion=occasion))

    async def _serve(self, url: str, urls: tuple[str, ...], base_url: str) -> None:
        worker, delay_s = Worker("moorage.ops.notifying.sending"), FIRST_RETRY_S
        name = f"{service_of(url)} (URL {urls.index(url) + 1})"
        async with worker:
            with self._hub.watch(None) as watch:
                while True:
                    try:
                        if not await self._send_next(worker, url, base_url):
                            await watch.next_change(MAX_STALL_CHECK_S)
                        watch.changed.clear()
                        delay_s = FIRST_RETRY_S
                        await asyncio.sleep(PAUSE_S)
                    except (WorkerError, StoreError) as error:
                        self._metrics.notifications.labels("failed").inc()
                        # A service's own words may quote the URL, which is a secret.
                        why = (
                            error if isinstance(error, StoreError) else "`moorage notify` says why."
                        )
                        logger.warning("Notifying %s failed; again in %d s. %s", name, delay_s, why)
                        await asyncio.sleep(delay_s)
                        delay_s = min(2 * delay_s, MAX_RETRY_S)
                        with suppress(StoreError):
                            keep = partial(outbox.keep_destinations, destinations=urls)
                            await asyncio.to_thread(self._store.write, keep)

    async def _send_next(self, worker: Worker, url: str, base_url: str) -> bool:
        """False if nothing waited. A crash just after a send repeats it, and so drops none."""
        told, reached = await asyncio.to_thread(self._due, url)
        if told:
            said = wording.message(told, base_url, details=self._config.notifications.details)
            if why := await worker.call("send", url, *said, timeout_s=SEND_TIMEOUT_S):
                raise WorkerError(why)
            self._metrics.notifications.labels("ok").inc()
        if reached:
            advance = partial(outbox.advance, destination=url, to=reached)
            await asyncio.to_thread(self._store.write, advance)
        return reached is not None

    def _due(self, url: str) -> tuple[list[Notice], int | None]:
        kinds, oldest = self._config.notifications.events, wall_clock_ms() - MAX_AGE_MS
        with self._store.read() as txn:
            found = outbox.after(txn, outbox.reached(txn, url), 200)
            wanted = [each for each in found if each[1].kind in kinds and each[1].at > oldest]
            told = list(wording.notices(txn, wanted))
        count = 1 if len(told) <= SENT_SINGLY else MAX_DIGEST
        if len(told) > count:
            return told[:count], told[count - 1].number
        return told, found[-1][0] if found else None
