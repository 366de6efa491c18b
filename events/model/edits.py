"""What an event can do to a journal."""

from __future__ import annotations

from collections.abc import Mapping

import msgspec

from moorage.events.model.items import Body
from moorage.events.model.pages import Submission
from moorage.events.model.session import SegmentReason


class Put(msgspec.Struct, frozen=True):
    """Adds an item or replaces its body. Appended text goes too, unless `keep_appended`.

    The item may stand under the id `was` so far. `at` is its time, if that is not the commit's.
    """

    item_id: str
    turn_id: str | None
    body: Body
    keep_appended: bool = False
    recovered: bool = False
    was: str | None = None
    at: int = 0


class Grow(msgspec.Struct, frozen=True):
    """Appends to a message's text or a call's output. `body` starts the item if it is new."""

    item_id: str
    text: str
    turn_id: str | None = None
    body: Body | None = None


class Revise(msgspec.Struct, frozen=True):
    item_id: str
    body_changes: Mapping[str, object]
    turn_id: str | None = None


class ReviseSubmission(msgspec.Struct, frozen=True):
    message_id: str
    changes: Mapping[str, object]


class SegmentBegan(msgspec.Struct, frozen=True):
    reason: SegmentReason
    at: int


Edit = Put | Grow | Revise | Submission | ReviseSubmission | SegmentBegan


def message_item_id(message_id: str) -> str:
    return f"host:{message_id}"
