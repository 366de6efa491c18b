"""Caps on spending, and what stops a session at one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, Literal, NamedTuple

import msgspec

from moorage.events.model.base import Shape, Value
from moorage.events.model.spending import MAX_USD, total_usd

NEAR = 0.8

Usd = Annotated[float, msgspec.Meta(ge=0, le=MAX_USD)]
CapScope = Literal["session", "batch", "day"]


class Pot(NamedTuple):
    """What spending counts against: a session with its threads and reviewers, a batch, or a day."""

    scope: CapScope
    key: str

    @property
    def name(self) -> str:
        return f"{self.scope}:{self.key}"


class Cap(Shape, frozen=True):
    """`key` is the id of the session at the top of the tree, the batch's own, or the local date."""

    scope: CapScope
    key: str
    usd: float
    spent_usd: float

    @property
    def pot(self) -> Pot:
        return Pot(self.scope, self.key)

    @property
    def is_reached(self) -> bool:
        return self.spent_usd >= self.usd

    @property
    def is_near(self) -> bool:
        return self.spent_usd >= total_usd(NEAR * self.usd)


class Halt(Shape, frozen=True):
    """That cap is reached, or else cannot be kept to, since `unpriced_model` has no price."""

    cap: Cap
    unpriced_model: str | None = None

    @property
    def needs_person(self) -> bool:
        return self.cap.scope != "day" or self.unpriced_model is not None

    @property
    def name(self) -> str:
        """The same while only the amount that is spent changes."""
        return f"{self.cap.pot.name} {self.cap.usd} {self.unpriced_model or ''}"


class CapsWanted(Value, frozen=True):
    """For a new session: a cap of its own, and the batch that it counts against, with its cap."""

    usd: float | None = None
    batch: str | None = None
    batch_usd: float | None = None


def halt_at(caps: Sequence[Cap], unpriced_model: str | None) -> Halt | None:
    """`caps` has the narrowest first, so one that needs a person comes before the day's."""
    if reached := next((each for each in caps if each.is_reached), None):
        return Halt(reached)
    return Halt(caps[0], unpriced_model) if caps and unpriced_model else None


def name_of(halt: Halt | None) -> str | None:
    return halt.name if halt else None
