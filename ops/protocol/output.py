"""Reading a session's journal."""

from __future__ import annotations

from typing import Annotated

import msgspec

from moorage.events.model.base import Shape
from moorage.events.model.pages import Cursor, Direction, Page, ResetReason
from moorage.ops.protocol.base import Limit, SessionParams, session_method


class HistoryParams(SessionParams, frozen=True):
    direction: Direction
    cursor: Cursor | None = None
    limit: Limit = 40

    def __post_init__(self) -> None:
        if self.direction != "tail" and self.cursor is None:
            raise ValueError(f"`{self.direction}` needs a cursor")


class History(Shape, frozen=True):
    ok: bool
    page: Page
    reset: ResetReason | None = None


class OutputParams(SessionParams, frozen=True):
    sequence: Annotated[int, msgspec.Meta(ge=1, le=2**53)]


class Output(Shape, frozen=True):
    """Unless it is `complete`, the output was longer than what is kept."""

    text: str
    complete: bool


HISTORY = session_method("history", HistoryParams, History)
OUTPUT = session_method("output", OutputParams, Output)
