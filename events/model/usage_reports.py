"""What was spent, as `moorage usage` tells it."""

from __future__ import annotations

from typing import Literal

from moorage.events.model.base import Shape
from moorage.events.model.caps import Cap
from moorage.events.model.quotas import Quota
from moorage.events.model.spending import Cost

Grouping = Literal["day", "project", "agent", "model", "session"]


class UsageRow(Shape, frozen=True, omit_defaults=False):
    """The four counts do not overlap. A session has its `title`, unless it has been deleted."""

    key: str
    input_tokens: int
    cached_input_tokens: int
    cache_write_tokens: int
    output_tokens: int
    total_tokens: int
    usd: float
    unpriced_tokens: int
    on_subscription: bool
    title: str | None

    @property
    def cost(self) -> Cost:
        return Cost(self.usd, self.total_tokens, self.unpriced_tokens, self.on_subscription)


class HostUsage(Shape, frozen=True, omit_defaults=False):
    """The totals include the `rows_left_out`. With `on_subscription`, some of `total_usd` is what
    the API would have cost. `today` is the host's own date."""

    total_usd: float
    total_tokens: int
    unpriced_tokens: int
    on_subscription: bool
    since: int
    today: str
    by: Grouping
    rows: tuple[UsageRow, ...]
    rows_left_out: int
    daily_cap: Cap | None
    quotas: tuple[Quota, ...]

    @property
    def cost(self) -> Cost:
        return Cost(self.total_usd, self.total_tokens, self.unpriced_tokens, self.on_subscription)
