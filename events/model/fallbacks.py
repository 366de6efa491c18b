"""Who goes on with a session's work when its agent cannot."""

from __future__ import annotations

from typing import Annotated

import msgspec

from moorage.events.model.base import Name, Shape

MAX_FALLBACKS = 8


class Fallback(Shape, frozen=True):
    agent: Name
    model: Name | None = None


Fallbacks = Annotated[tuple[Fallback, ...], msgspec.Meta(max_length=MAX_FALLBACKS)]


class Stint(Shape, frozen=True):
    """An agent that worked on a session for `turns`, until it gave way for that `reason`."""

    agent: str
    turns: int
    until: int
    reason: str
