"""One pass of a stream's loop: look up, decide, commit.

It holds no thread or clock, so tests and the benchmark drive the very code that the actor does.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Generic

from moorage.actors.runtime.requests import Reply
from moorage.events.model.base import Value
from moorage.events.model.operation import Once
from moorage.events.model.refusals import Refusal
from moorage.storage import ledger, log
from moorage.storage.ledger import Entered
from moorage.storage.log import Change, Loaded, S
from moorage.storage.store import Store
from moorage.storage.tables import Transaction

Write = Callable[[Change[Any, Any]], Loaded[Any] | Entered | Refusal]


class Steps(Generic[S]):
    def __init__(
        self,
        store: Store,
        address: str,
        capacity: int,
        commit: Write,
        committed: Callable[[Change[S, Any]], None],
    ) -> None:
        self._store = store
        self._address = address
        self._capacity = capacity
        self._commit = commit
        self._committed = committed
        with store.read() as txn:
            self.loaded: Loaded[S] = log.load_any(txn, address)

    def command(self, command: Value, now_ms: int) -> Reply:
        """For one with an operation, where its result will be; None for another that was done."""
        if not isinstance(command, Once):
            return self.apply(command, now_ms)
        with self._store.read() as txn:
            operation, stream = command.operation, self.loaded.stream
            if earlier := ledger.admit(txn, self._address, operation, now_ms, self._capacity):
                return earlier
            command = self._with_facts(txn, command)
        objection = self.apply(command, now_ms)
        return objection or Entered(
            self._address, self.loaded.stream or stream or 0, operation.id, False
        )

    def _with_facts(self, txn: Transaction, command: Once) -> Once:
        """What its rule needs to know beyond the state."""
        return command

    def apply(self, given: object, now_ms: int) -> Reply:
        change = log.prepare(self.loaded, given, now_ms)
        if isinstance(change, Refusal):
            return change
        return self._write(change) if change.commit else None

    def _write(self, change: Change[S, Any]) -> Reply:
        written = self._commit(change)
        if not isinstance(written, Loaded):
            return written
        self.loaded = written
        self._committed(change)
        return None
