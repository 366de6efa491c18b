"""The one writer. Whatever is waiting goes into one transaction, so one sync serves many."""

from __future__ import annotations

import logging
import math
import threading
import time
from collections.abc import Callable, Iterable
from typing import TypeVar

from moorage.actors.runtime.actor import Actor
from moorage.actors.runtime.monitor import Monitor
from moorage.events.model.refusals import Refusal
from moorage.storage import log
from moorage.storage.errors import WriteError
from moorage.storage.ledger import Entered
from moorage.storage.log import Change, Loaded
from moorage.storage.room import why_full
from moorage.storage.schema import FORMAT_VERSION, META
from moorage.storage.store import Store
from moorage.storage.tables import Transaction

logger = logging.getLogger(__name__)

T = TypeVar("T")

MAX_BATCH = 2048
MAX_GATHER_S = 0.003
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
        self._began_at = 0.0  # of the batch
        self._is_crowded = False  # then a caller that went ahead alone would cost a sync more
        self._readers_checked_at = 0.0
        self.trouble: str | None = None  # why writes fail, while they do; any thread may read it
        self.failed_at = -math.inf  # when that was last so, on the monotonic clock
        self.takes_last_room = False  # to record that the agents were stopped

    def on_launch(self) -> None:
        self._note(self._why_full())
        self.wake_in(PROBE_INTERVAL_S)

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
                self._began_at = time.monotonic()
                self.ref.tell(_Flush())  # all that is queued ahead of this joins the batch
            self._batch += message
        elif self._more_are_coming():
            self.ref.tell(message)
            return
        if isinstance(message, _Flush) or len(self._batch) >= MAX_BATCH:
            batch, self._batch = self._batch, []
            self._flush(batch)

    def _more_are_coming(self) -> bool:
        """Callers that are ready to run go first. Or they would split into two batches by turns."""
        if not self._is_crowded or time.monotonic() - self._began_at > MAX_GATHER_S:
            return False
        time.sleep(0)
        return not self.actor_inbox.empty()

    def _flush(self, batch: list[_Append]) -> None:
        if time.monotonic() - self._readers_checked_at > READER_CHECK_INTERVAL_S:
            self._readers_checked_at = time.monotonic()
            self._store.forget_dead_readers()
        while batch:
            began = time.monotonic()
            try:
                results = self._write(lambda txn: [self._append(txn, each) for each in batch])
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

    def _why_full(self) -> str | None:
        full = None if self.takes_last_room else why_full(self._store.path)
        return full and f"The store cannot be written. {full}"

    def _write(self, work: Callable[[Transaction], T]) -> T:
        """On a full disk all waits, or agents would be started and reviews begun only to fail."""
        if full := self._why_full():
            raise WriteError(full)
        return self._store.write(work)

    def _note(self, trouble: str | None) -> None:
        if trouble != self.trouble:
            logger.warning("%s", trouble or "The store can be written again.")
        if trouble:
            self.failed_at = time.monotonic()
        self.trouble = trouble

    def on_wake(self) -> None:
        """Also while all is well: a full disk can silence the agents before any write fails."""
        self.wake_in(PROBE_INTERVAL_S)
        if self.trouble or self._why_full():
            try:
                self._write(lambda txn: txn.put(META, b"format", FORMAT_VERSION))
            except WriteError as error:
                self._note(str(error))
            else:
                self._note(None)
