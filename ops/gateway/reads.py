"""Rows that only read the store. The CLI runs them too, when no host does."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic

from moorage.events.model.session import Session
from moorage.ops.gateway.handler import Call, Run
from moorage.ops.protocol import P, R
from moorage.storage import queries
from moorage.storage.store import Store
from moorage.storage.tables import Transaction


@dataclass(frozen=True)
class Read(Generic[P, R]):
    """`amend` adds what only a running host knows."""

    from_store: Callable[[Store, P], R]
    is_slow: bool = False
    amend: Callable[[Call, R], R] | None = None

    async def __call__(self, call: Call, params: P) -> R:
        if self.is_slow:
            found = await asyncio.to_thread(self.from_store, call.runtime.store, params)
        else:
            found = self.from_store(call.runtime.store, params)
        return self.amend(call, found) if self.amend else found


def read(
    query: Callable[[Transaction, P], R], amend: Callable[[Call, R], R] | None = None
) -> Run[P, R]:
    """For a quick one, in one transaction on the event loop."""

    def from_store(store: Store, params: P) -> R:
        with store.read() as txn:
            return query(txn, params)

    return Read(from_store, amend=amend)


def scan(query: Callable[[Store, P], R]) -> Run[P, R]:
    """For one that may look at every session or a whole journal, on a thread."""
    return Read(query, is_slow=True)


def need_session(call: Call, session_id: str) -> Session:
    with call.runtime.store.read() as txn:
        return queries.need(txn, session_id).summary.session
