"""Freeing the files of archived sessions."""

from __future__ import annotations

from moorage.events.model.base import Shape
from moorage.events.model.retention import Freed, age_ms
from moorage.ops.protocol.base import Method


class GcParams(Shape, frozen=True):
    """`older_than` is how long a session must have been archived, such as "30d"."""

    older_than: str = "30d"
    dry_run: bool = False

    def __post_init__(self) -> None:
        age_ms(self.older_than)


class Collected(Shape, frozen=True):
    sessions: tuple[Freed, ...]


GC = Method("host.gc", GcParams, Collected)
