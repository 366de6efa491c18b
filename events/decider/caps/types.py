"""The state, events and inputs of caps."""

from __future__ import annotations

from moorage.events.model.base import Value
from moorage.events.model.caps import Cap, CapScope, Halt
from moorage.events.model.operation import Once


class SetCap(Once, frozen=True, tag="set_cap"):
    """With no `usd` it removes the cap."""

    scope: CapScope
    key: str
    usd: float | None


class ReadCaps(Value, frozen=True):
    """Has the session's actor look at the book. It is never stored, but what that finds is."""


class CapSet(Value, frozen=True, tag="cap.set"):
    """With no `item_id`, it came with the session."""

    scope: CapScope
    key: str
    usd: float | None
    item_id: str | None = None


class BatchJoined(Value, frozen=True, tag="cap.batch_joined"):
    key: str


class CapNeared(Value, frozen=True, tag="cap.neared"):
    item_id: str
    cap: Cap


class HaltSet(Value, frozen=True, tag="cap.halt_set"):
    halt: Halt | None


class HaltTold(Value, frozen=True, tag="cap.halt_told"):
    """The first time that it holds anything back. `advice` says how to go on."""

    item_id: str
    halt: Halt
    advice: str


class CutShort(Value, frozen=True, tag="cap.cut_short"):
    pass


CapEvent = CapSet | BatchJoined | CapNeared | HaltSet | HaltTold | CutShort


class Capped(Value, frozen=True):
    """If its work `was_cut` short by the halt, it is told to go on once that is lifted."""

    halt: Halt | None = None
    since: int = 0
    is_told: bool = False
    was_cut: bool = False
