"""The one writer. Whatever is waiting goes into one transaction, so one sync serves many."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Iterable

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

_STOPPED = WriteError("The store's writer has stopped.")


class _Append:
    """It waits on a bare lock, which costs a fraction of what a future does."""

    def __init__(self, change: Change) -> None:
        self.change = change
        self.result: Written | Exception = _STOPPED
        self.done = threading.Lock()
        self.done.acquire()

    def end(self, result: Written | Exception) -> None:
        self.result = result
        self.done.release()


class _Flush:
    pass


class _OneFailedError(Exception):
    def __init__(self, culprit: _Append, cause: Exception) -> None:
        self.culprit = culprit
        self.cause = cause


class Writer(Actor[list[_Append] | _Flush]):
    def __init__(self, store: Store, capacity: int, monitor: Monitor) -> None:
        super().__init__()
        self._monitor = monitor
        self._store = store
        self._capacity = capacity
        self._batch: list[_Append] = []
        self._is_crowded = False  # then a caller that went ahead alone would cost a sync more
        self._readers_checked_at = 0.0
        self.trouble: str | None = None  # why writes fail, while they do; any thread may read it

    def commit(self, change: Change) -> Written:
        """For other threads: returns once the change is on disk. Raises WriteError if it is not."""
        (result,) = self.commit_all([change])
        if isinstance(result, Exception):
            raise result
        return result

    def commit_all(self, changes: Iterable[Change]) -> list[Written | Exception]:
        """An idle writer is not woken: the caller's own thread does its work."""
        appends = list(map(_Append, changes))
        if appends and not self._is_crowded and self.borrow():
            try:
                self._flush(appends.copy())
            finally:
                self.give_back()
        elif appends:
            self.ref.tell(appends)
        for each in appends:
            while not each.done.acquire(timeout=ALIVE_CHECK_S) and self.ref.is_alive():
                pass
        return [each.result for each in appends]

    def handle(self, message: list[_Append] | _Flush) -> None:
        if isinstance(message, list):
            self._is_crowded = bool(self._batch)
            if not self._batch:
                self.ref.tell(_Flush())  # all that is queued ahead of this joins the batch
            self._batch += message
        if isinstance(message, _Flush) or len(self._batch) >= MAX_BATCH:
            batch, self._batch = self._batch, []
            self._flush(batch)
            self.wake_in(PROBE_INTERVAL_S if self.trouble else None)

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
                failed.culprit.end(failed.cause)
            except WriteError as error:
                self._monitor.transaction_failed()
                self._note(str(error))
                for each in batch:
                    each.end(error)
                return
            else:
                self._monitor.transaction_done(len(batch), time.monotonic() - began)
                self._note(None)
                for each, result in zip(batch, results, strict=True):
                    each.end(result)
                return

    def _append(self, txn: Transaction, append: _Append) -> Written:
        try:
            return log.append(txn, append.change, self._capacity)
        except Exception as error:
            if self._store.is_own_error(error):
                raise
            raise _OneFailedError(append, error) from error

    def _note(self, trouble: str | None) -> None:
        if trouble != self.trouble:
            logger.warning("%s", trouble or "The store can be written again.")
            self.ref.tell(_Flush())  # for its own thread, which keeps the timer
        self.trouble = trouble

    def on_wake(self) -> None:
        try:
            self._store.write(lambda txn: txn.put(META, b"format", FORMAT_VERSION))
        except WriteError as error:
            self._note(str(error))
        else:
            self._note(None)
        self.wake_in(PROBE_INTERVAL_S if self.trouble else None)
