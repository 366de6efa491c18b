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


class Spending(Value, frozen=True):
    cost: Cost = NO_COST
    serving: ModelNamed | None = None
