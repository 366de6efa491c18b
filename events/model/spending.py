"""What requests to a model cost, and how much of an account's quota is used."""

from __future__ import annotations

import operator
from typing import Annotated, Literal

import msgspec
from msgspec.structs import astuple

from moorage.events.model.base import Shape

MAX_USD = 1_000_000
Rate = Annotated[float, msgspec.Meta(ge=0, le=MAX_USD)]


def total_usd(*amounts: float) -> float:
    """Rounded, so that ten times $0.10 reaches a cap of $1."""
    return round(sum(amounts), 9)


class Tokens(Shape, frozen=True, omit_defaults=False):
    """None of these includes another: `input` is only what was neither read from a cache nor
    written to one, and `output` has the reasoning."""

    input: int = 0
    cached_input: int = 0
    cache_write: int = 0
    output: int = 0

    @property
    def total(self) -> int:
        return self.input + self.cached_input + self.cache_write + self.output

    def __add__(self, other: Tokens) -> Tokens:
        return Tokens(*map(operator.add, astuple(self), astuple(other)))


class Price(Shape, frozen=True):
    """Dollars for a million tokens of each sort."""

    input: float
    cached_input: float
    cache_write: float
    output: float

    def of(self, tokens: Tokens) -> float:
        return total_usd(sum(map(operator.mul, astuple(self), astuple(tokens))) / 1e6)


class Charge(Shape, frozen=True):
    """One request to a model, or several that the agent reports only together.

    With no `usd` it is unpriced. `on_subscription` makes that what the API would have cost.
    """

    model: str
    tokens: Tokens
    usd: float | None = None
    priced_by: Literal["config", "list", "agent"] | None = None
    price: Price | None = None
    on_subscription: bool = False


class Cost(Shape, frozen=True):
    """A sum of charges. `usd` leaves out the `unpriced_tokens`."""

    usd: float
    tokens: int
    unpriced_tokens: int = 0
    on_subscription: bool = False

    def __add__(self, other: Cost) -> Cost:
        return Cost(
            total_usd(self.usd, other.usd),
            self.tokens + other.tokens,
            self.unpriced_tokens + other.unpriced_tokens,
            self.on_subscription or other.on_subscription,
        )


NO_COST = Cost(0.0, 0)


def cost_of(charge: Charge) -> Cost:
    tokens = charge.tokens.total
    unpriced = tokens if charge.usd is None else 0
    return Cost(charge.usd or 0.0, tokens, unpriced, charge.on_subscription)


def with_uncounted(cost: Cost | None, tokens: int) -> Cost | None:
    """Of a session that has used so many tokens, some perhaps before charges were recorded."""
    more = max(0, tokens - (cost or NO_COST).tokens)
    return (cost or NO_COST) + Cost(0, more, more) if more or cost not in (None, NO_COST) else None


class QuotaWindow(Shape, frozen=True):
    """One of an account's rate limits. `name` is the agent's own, and `resets_at` is in ms."""

    name: str
    used_percent: float | None = None
    minutes: int | None = None
    resets_at: int | None = None
    is_spent: bool = False


class Spending(Shape, frozen=True):
    """One line of the host's book of spending, which outlasts the session.

    One that `is_earlier` was recorded before charges were, so its model may be unknown and empty.
    """

    session_id: str
    root: str
    agent: str
    project: str
    charge: Charge
    batch: str | None = None
    is_earlier: bool = False
