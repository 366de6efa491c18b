"""How caps are shown."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from moorage.events.decider.caps.types import CapEvent, CapNeared, CapSet, HaltSet, HaltTold
from moorage.events.model.edits import Edit, Put
from moorage.events.model.items import Status
from moorage.events.model.show import Cause, Show, Story, Told, latest
from moorage.events.text import money

KIND = "spending"


def _set(event: CapSet) -> str:
    whose = "its batch's cap" if event.scope == "batch" else "its cap"
    return f"{whose} is removed" if event.usd is None else f"{whose} is {money.dollars(event.usd)}"


def words(event: CapEvent, story: Story) -> Told:
    match event:
        case CapSet():
            return Told("person", KIND, f"decides that {_set(event)}")
        case CapNeared(cap=cap):
            return Told("host", KIND, f"warns: {money.spent_of(cap)}")
        case HaltSet(halt) if halt:
            return Told("host", KIND, f"halts the session. {money.why_halted(halt)}", True)
        case HaltSet():
            return Told("host", KIND, "lets the session spend again")
    return Told("host", KIND, None)


def cause(event: CapEvent, commit: Any) -> Cause | None:
    return latest(HaltSet) if isinstance(event, HaltTold) else None


def edits(event: CapEvent, at: int) -> Iterator[Edit]:
    match event:
        case CapSet(item_id=item_id) if item_id:
            yield Put(item_id, None, Status(f"From now on, {_set(event)}.", "cap"))
        case CapNeared(item_id, cap):
            yield Put(item_id, None, Status(money.spent_of(cap), "cap", "warning"))
        case HaltTold(item_id, halt, advice):
            yield Put(item_id, None, Status(f"{money.why_halted(halt)} {advice}", "cap", "warning"))


SHOW = Show(CapEvent, words, cause, edits)
