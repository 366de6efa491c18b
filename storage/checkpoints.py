"""Reading a session's checkpoints, which its log links to one another."""

from __future__ import annotations

from moorage.events.decider.checkpoints.types import CheckpointsKept
from moorage.events.model.checkpoints import Kept
from moorage.storage.log import Loaded
from moorage.storage.schema import LOG
from moorage.storage.tables import Transaction, number


def kept(txn: Transaction, loaded: Loaded) -> list[Kept]:
    """Oldest first."""
    found, position = list[Kept](), loaded.state.checkpoints.position
    while loaded.stream is not None and position is not None:
        events = txn.need(LOG, number(loaded.stream, position)).events
        for event in (each for each in reversed(events) if isinstance(each, CheckpointsKept)):
            found += reversed(event.kept)
            position = event.earlier
    return found[::-1]
