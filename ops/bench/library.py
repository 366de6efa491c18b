"""The baseline for folding: the `eventsourcing` library, with its SQLite store."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

from eventsourcing.application import Application
from eventsourcing.domain import Aggregate, event


class Conversation(Aggregate):
    chars = 0

    @event("TextAppended")
    def append(self, item_id: str, turn_id: str, role: str, text: str) -> None:
        self.chars += len(text)


def folder(path: Path, count: int) -> Callable[[], int]:
    """Stores so many events, and returns a function that folds and counts them."""
    settings = {"PERSISTENCE_MODULE": "eventsourcing.sqlite", "SQLITE_DBNAME": str(path)}
    application: Any = Application(settings)
    own = Conversation()
    for _ in range(count - 1):
        own.append("i" * 30, "t" * 24, "assistant", "x" * 32)
    application.save(own)
    return lambda: int(application.repository.get(own.id).version)
