"""What a store from before the book has of spending: tokens, in its sessions' logs."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from moorage.events.decider.context.types import UsageCounted
from moorage.events.decider.kinds import SESSION
from moorage.events.decider.schema import State
from moorage.events.model.spending import Spending
from moorage.events.projections import charges
from moorage.storage import schema, views
from moorage.storage.errors import DamagedError
from moorage.storage.tables import Transaction, number


def lines(txn: Transaction, since_ms: int = 0) -> Iterator[tuple[bytes, Spending]]:
    """Each with its key in the book. A damaged log gives those up to the damage."""
    for _, row in txn.scan(schema.SESSIONS):
        if row.summary.total.total_tokens and row.summary.session.updated_at >= since_ms:
            with suppress(DamagedError):
                yield from _of_stream(txn, row.stream)


def _of_stream(txn: Transaction, stream: int) -> Iterator[tuple[bytes, Spending]]:
    state = State()
    for _, commit in txn.scan(schema.SKIMMED_LOG, number(stream)):
        if not views.is_only_streaming(commit):
            state = SESSION.fold(state, commit)
        if any(isinstance(event, UsageCounted) for event in commit.events):
            for place, line in enumerate(charges.lines(commit, state)):
                yield number(commit.at, stream, commit.position, place), line
