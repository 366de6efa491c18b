"""What the console has the host work out: HTML, a session's timeline, and notices."""

from __future__ import annotations

from typing import Annotated, Literal

import msgspec

from moorage.events.model.base import Prose, Shape
from moorage.events.projections.notifications import Kind
from moorage.ops.protocol.base import Counter, Method, Reference, SessionParams, session_method

MAX_RENDERED_CHARS = 1024 * 1024


class Source(Shape, frozen=True):
    """`name` is that of a language or a file. A diff is the hunks of one file."""

    kind: Literal["markdown", "code", "diff"]
    text: Prose
    name: Reference = ""


class RenderParams(Shape, frozen=True):
    texts: Annotated[tuple[Source, ...], msgspec.Meta(max_length=200)]

    def __post_init__(self) -> None:
        if sum(len(each.text) for each in self.texts) > MAX_RENDERED_CHARS:
            raise ValueError(f"the texts may have {MAX_RENDERED_CHARS:,} characters in all")


class Rendered(Shape, frozen=True):
    """None stands for a text that took too long."""

    html: tuple[str | None, ...]


class TimelineParams(SessionParams, frozen=True):
    """The latest page, the one `before` a position, or the causes of the entry `why`."""

    before: Counter | None = None
    why: Annotated[str, msgspec.Meta(pattern=r"^[0-9]{1,15}(\.[0-9]{1,9})?$")] | None = None


class TimelineEntry(Shape, frozen=True):
    seq: str
    at: int
    party: str
    who: str
    kind: str
    text: str
    trouble: bool


class Timeline(Shape, frozen=True):
    entries: tuple[TimelineEntry, ...]
    before: int | None


class NoticesParams(Shape, frozen=True):
    after: Counter | None = None


class Notice(Shape, frozen=True):
    number: int
    kind: Kind
    session_id: str
    at: int
    title: str
    text: str


class Notices(Shape, frozen=True):
    """`reached` is the next call's `after`."""

    notifications: tuple[Notice, ...]
    reached: int


TIMELINE = session_method("timeline", TimelineParams, Timeline)
RENDER = Method("text.render", RenderParams, Rendered)
NOTICES = Method("notifications.list", NoticesParams, Notices)
