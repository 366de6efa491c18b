"""Searching everything said."""

from __future__ import annotations

from typing import Annotated

import msgspec

from moorage.events.model.base import Shape
from moorage.events.model.results import Found
from moorage.ops.protocol.base import Counter, Limit, Method, SessionId

MAX_QUERY_CHARS = 500


class SearchParams(Shape, frozen=True):
    text: Annotated[str, msgspec.Meta(max_length=MAX_QUERY_CHARS)]
    session_id: SessionId | None = None
    limit: Limit = 40
    cursor: Counter | None = None


SEARCH = Method("text.search", SearchParams, Found)
