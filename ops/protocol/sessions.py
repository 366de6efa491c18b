"""Finding sessions, and reading how they stand."""

from __future__ import annotations

from typing import Annotated

import msgspec

from moorage.events.model.base import Shape
from moorage.events.model.session import Activity, Segment, Session
from moorage.events.model.session import Source as SessionSource
from moorage.events.model.usage import ContextUse, Usage
from moorage.ops.protocol.base import Limit, SessionParams, session_method


class ListParams(Shape, frozen=True):
    archived: bool = False
    source_kinds: tuple[SessionSource, ...] = ("client", "task")
    limit: Limit = 40
    cursor: Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{32}$")] | None = None


class FindParams(Shape, frozen=True):
    name: Annotated[str, msgspec.Meta(max_length=1024, pattern=r"\S")]


class Named(Shape, frozen=True):
    """The first 200 of `total`."""

    sessions: tuple[Session, ...]
    total: int


class SessionList(Shape, frozen=True):
    sessions: tuple[Session, ...]
    next_cursor: str | None


class UsageReport(Shape, frozen=True):
    total: Usage
    context: ContextUse | None


class Insights(Shape, frozen=True):
    segments: tuple[Segment, ...]


DESCRIBE = session_method("describe", SessionParams, Session)
LIST = session_method("list", ListParams, SessionList)
FIND = session_method("find", FindParams, Named)
ACTIVITY = session_method("activity", SessionParams, Activity)
USAGE = session_method("usage", SessionParams, UsageReport)
INSIGHTS = session_method("insights", SessionParams, Insights)
