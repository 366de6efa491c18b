"""A journal as clients read it: by page, and by batch of changes."""

from __future__ import annotations

from typing import Annotated, Literal

import msgspec

from moorage.events.model.base import Shape
from moorage.events.model.items import Item

DispatchState = Literal["pending", "accepted", "rejected", "unknown"]
ResetReason = Literal[
    "epoch_changed", "cursor_ahead", "cursor_compacted", "journal_gap", "schema_unreadable"
]


class Cursor(Shape, frozen=True):
    epoch: str
    sequence: Annotated[int, msgspec.Meta(ge=0, le=2**53)]


class Submission(Shape, frozen=True):
    client_message_id: str
    fence: int
    payload_fingerprint: str
    dispatch_state: DispatchState
    provider_item_id: str | None
    reason: str | None
    submitted_at: int
    resolved_at: int | None
    recovered: bool = False


class Window(Shape, frozen=True):
    oldest: Cursor | None
    newest: Cursor | None
    next_cursor: Cursor


Direction = Literal["tail", "before", "after"]


class Page(Shape, frozen=True):
    session_id: str
    epoch: str
    fence: int
    direction: Direction
    items: tuple[Item, ...]
    removed_item_ids: tuple[str, ...]
    submissions: tuple[Submission, ...]
    window: Window
    live_cursor: Cursor
    has_older: bool
    has_newer: bool


class Append(Shape, frozen=True):
    item_id: str
    revision: int
    text: str


class Batch(Shape, frozen=True):
    cursor: Cursor
    items: tuple[Item, ...]
    removed_item_ids: tuple[str, ...]
    submissions: tuple[Submission, ...]
    appends: tuple[Append, ...] = ()
