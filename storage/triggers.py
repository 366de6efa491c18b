"""Reading schedules and webhooks."""

from __future__ import annotations

from collections import Counter

from moorage.events.decider.schema import TriggerState
from moorage.events.decider.triggers.types import CURSOR, TRIGGER, address_of
from moorage.events.model.triggers import TriggerKind
from moorage.storage import index, log
from moorage.storage.tables import Transaction


def load(txn: Transaction, kind: TriggerKind, name: str) -> TriggerState:
    state: TriggerState = log.load_any(txn, address_of(kind, name)).state
    return state


def of_kind(txn: Transaction, kind: TriggerKind) -> list[TriggerState]:
    """In the order of their names."""
    return [log.load_any(txn, each).state for each in index.starting_with(txn, TRIGGER, f"{kind} ")]


def conditions(txn: Transaction, kind: TriggerKind) -> Counter[str]:
    return Counter(entry.text.split()[-1] for entry in index.texts(txn, TRIGGER, f"{kind} "))


def ahead_of(txn: Transaction, at_ms: int) -> list[str]:
    """The addresses of the schedules that have seen the clock at that time or later."""
    return [entry.address for entry in index.texts(txn, CURSOR, start=f"{at_ms:020}")]
