"""The state and events of a session's spending."""

from __future__ import annotations

from moorage.events.model.base import Value
from moorage.events.model.spending import NO_COST, Charge, Cost, QuotaWindow


class Spent(Value, frozen=True, tag="spending.spent"):
    charge: Charge


class ModelNamed(Value, frozen=True, tag="spending.model_named"):
    model: str
    priced_by_agent: bool = False


class QuotaNoted(Value, frozen=True, tag="spending.quota_noted"):
    windows: tuple[QuotaWindow, ...]


SpendingEvent = Spent | ModelNamed | QuotaNoted


class Spend(Value, frozen=True):
    """`unpriced` is the latest model with a charge that had no price."""

    cost: Cost = NO_COST
    serving: ModelNamed | None = None
    unpriced: str | None = None
    is_out_of_quota: bool = False  # until a known time

    @property
    def models_to_price(self) -> tuple[str, ...]:
        """Those that a cap needs a price for."""
        own = self.serving.model if self.serving and not self.serving.priced_by_agent else None
        return tuple(filter(None, (own, self.unpriced)))
