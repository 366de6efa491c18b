"""The one writer. Whatever is waiting goes into one transaction, so one sync serves many."""

from __future__ import annotations

import logging
import time
from concurrent.futures import Future
from dataclasses import dataclass, field

from moorage.actors.base import Actor
from moorage.actors.monitor import Monitor
from moorage.events.refusals import Refusal
from moorage.storage import log
from moorage.storage.errors import WriteError
from moorage.storage.ledger import Entered
from moorage.storage.log import Change, Loaded
from moorage.storage.schema import FORMAT_VERSION, META
from moorage.storage.store import Store
from moorage.storage.tables import Transaction

logger = logging.getLogger(__name__)

MAX_BATCH = 2048
PROBE_INTERVAL_S = 0.5
READER_CHECK_INTERVAL_S = 10
ALIVE_CHECK_S = 1

Written = Loaded | Entered | Refusal


@dataclass(frozen=True)
class _Append:
    change: Change
    reply: Future[Written] = field(default_factory=Future)


class _Flush:
    pass


class _OneFailedError(Exception):
    def __init__(self, culprit: _Append) -> None:
        self.culprit = culprit


class Writer(Actor[_Append | _Flush]):
    def __init__(self, store: Store, capacity: int, monitor: Monitor) -> None:
        super().__init__()
        self._monitor = monitor
        self._store = store
        self._capacity = capacity
        self._batch: list[_Append] = []
        self._readers_checked_at = 0.0
        self.trouble: str | None = None  # why writes fail, while they do; any thread may read it

    def commit(self, change: Change) -> Written:
        """For other threads: returns once the change is on disk. Raises WriteError if it is not."""
        append = _Append(change)
        self.ref.tell(append)
        while True:
            try:
                return append.reply.result(ALIVE_CHECK_S)
            except TimeoutError:
                if not self.ref.is_alive():
                    raise WriteError("The store's writer has stopped.") from None

    def handle(self, message: _Append | _Flush) -> None:
        if isinstance(message, _Append):
            if not self._batch:
                self.ref.tell(_Flush())  # all that is queued ahead of this joins the batch
            self._batch.append(message)
        if isinstance(message, _Flush) or len(self._batch) >= MAX_BATCH:
            batch, self._batch = self._batch, []
            self._flush(batch)

    def _flush(self, batch: list[_Append]) -> None:
        if time.monotonic() - self._readers_checked_at > READER_CHECK_INTERVAL_S:
            self._readers_checked_at = time.monotonic()
            self._store.forget_dead_readers()
        while batch:
            began = time.monotonic()
            try:
                results = self._store.write(lambda txn: [self._append(txn, each) for each in batch])
            except _OneFailedError as failed:
                batch.remove(failed.culprit)
                failed.culprit.reply.set_exception(failed.__cause__)
            except WriteError as error:
                self._monitor.transaction_failed()
                self._note(str(error))
                for each in batch:
                    each.reply.set_exception(error)
                return
            else:
                self._monitor.transaction_done(len(batch), time.monotonic() - began)
                self._note(None)
                for each, result in zip(batch, results, strict=True):
                    each.reply.set_result(result)
                return

    def _append(self, txn: Transaction, append: _Append) -> Written:
        try:
            return log.append(txn, append.change, self._capacity)
        except Exception as error:
            if self._store.is_own_error(error):
                raise
            raise _OneFailedError(append) from error

    def _note(self, trouble: str | None) -> None:
        if trouble != self.trouble:
            logger.warning("%s", trouble or "The store can be written again.")
        self.trouble = trouble
        self.wake_in(PROBE_INTERVAL_S if trouble else None)

    def on_wake(self) -> None:
        try:
            self._store.write(lambda txn: txn.put(META, b"format", FORMAT_VERSION))
        except WriteError as error:
            self._note(str(error))
        else:
            self._note(None)
