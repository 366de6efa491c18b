"""What was spent, and caps on it."""

from __future__ import annotations

from typing import Literal

from moorage.events.model.base import Nothing, Shape
from moorage.events.model.caps import Cap, Usd
from moorage.events.model.spending import Cost
from moorage.events.model.usage_reports import Grouping, HostUsage
from moorage.ops.protocol.base import (
    Counter,
    Method,
    MutationParams,
    MutationResult,
    SessionParams,
    session_method,
)

MAX_USAGE_ROWS = 5000


class HostUsageParams(Shape, frozen=True):
    """With no `since`, it is of today and the 29 days before."""

    since: Counter | None = None
    by: Grouping = "day"


class SetCapParams(MutationParams, frozen=True):
    """A `usd` of "none" removes it. With no `scope`, it is the cap that is reached, or else the
    narrowest that there is, or else a new one for the session."""

    usd: Usd | Literal["none"]
    scope: Literal["session", "batch"] | None = None


class SessionSpending(Shape, frozen=True, omit_defaults=False):
    """`cost` is that of the session with its threads and reviewers. `caps` are all that it is
    under, narrowest first."""

    cost: Cost
    caps: tuple[Cap, ...]


HOST_USAGE = Method("host.usage", HostUsageParams, HostUsage)
SPENDING = session_method("spending", SessionParams, SessionSpending)
SET_CAP = session_method("setCap", SetCapParams, MutationResult[Nothing])
