"""The event of approval rules."""

from __future__ import annotations

from moorage.events.model.base import Value
from moorage.events.model.rules import Ruling


class RuleApplied(Value, frozen=True, tag="rule.applied"):
    item_id: str
    ruling: Ruling
