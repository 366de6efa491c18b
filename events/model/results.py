"""What commands and searches answer."""

from __future__ import annotations

from typing import Literal

from moorage.events.model.base import Shape
from moorage.events.model.conversation import OptionKey
from moorage.events.model.items import Block, ContextCommand, Resolution
from moorage.events.model.pages import Page, Submission


class Attached(Shape, frozen=True):
    session_id: str
    fence: int
    page: Page
    unconfirmed_client_message_ids: tuple[str, ...]


class Sent(Shape, frozen=True):
    client_message_id: str
    submission: Submission


class Responded(Shape, frozen=True):
    item_id: str
    revision: int
    resolution: Resolution


class Overridden(Shape, frozen=True):
    item_id: str


class Archived(Shape, frozen=True):
    """The other sessions that `changed` with it, and its forks that were left at their work."""

    changed: tuple[str, ...] = ()
    left_running: tuple[str, ...] = ()


class Cancelled(Shape, frozen=True):
    turn_id: str
    cancelled: bool


class OptionChosen(Shape, frozen=True):
    key: OptionKey
    value: str


class CommandOutcome(Shape, frozen=True):
    command: ContextCommand
    state: Literal["completed", "unknown"]
    error: str | None = None


class ImportReport(Shape, frozen=True, omit_defaults=False):
    """`added` counts items. `warnings` lists the first of `warning_count`."""

    added: int = 0
    warnings: tuple[str, ...] = ()
    warning_count: int = 0


class Match(Shape, frozen=True):
    """Every second piece of `excerpt` is what was searched for. A `title` has no item."""

    session_id: str
    title: str
    item_id: str
    sequence: int
    at: int
    kind: str
    excerpt: tuple[str, ...]


class Found(Shape, frozen=True):
    """Unless it is `complete`, the index is still catching up."""

    matches: tuple[Match, ...]
    next_cursor: int | None
    complete: bool


class TakenBack(Shape, frozen=True):
    blocks: tuple[Block, ...]
