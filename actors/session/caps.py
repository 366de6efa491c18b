"""What a session must know of the caps that it is under, read from the book."""

from __future__ import annotations

from msgspec.structs import replace

from moorage.actors.runtime import halts
from moorage.actors.tuning import Tuning
from moorage.events.decider.schema import State
from moorage.events.model import caps
from moorage.events.model.caps import CapsWanted, Pot
from moorage.events.model.identity import Identity
from moorage.events.model.observations import CapsRead
from moorage.events.model.spending import total_usd
from moorage.storage import book
from moorage.storage.store import Store
from moorage.storage.tables import Transaction


def news(
    store: Store, settings: Tuning, state: State, now_ms: int, unbooked_usd: float = 0
) -> CapsRead | None:
    """None if its state is up to date. It may block."""
    if (identity := state.lifecycle.identity) is None:
        return None
    with store.read() as txn:
        booked = book.caps_on(txn, identity.slot, settings.spending.daily_usd, now_ms)
        own = [replace(cap, spent_usd=total_usd(cap.spent_usd, unbooked_usd)) for cap in booked]
        is_telling = unbooked_usd > 0 and not identity.is_reviewer
        near = [cap for cap in own if is_telling and cap.is_near and not cap.is_reached]
        near = [cap for cap in near if not book.has_warned(txn, cap)]
    unpriced = halts.unpriced(state.spending.models_to_price, settings) if own else None
    halt = caps.halt_at(own, unpriced)
    is_news = near or caps.name_of(halt) != caps.name_of(state.caps.halt)
    return CapsRead(halt, tuple(near)) if is_news else None


def of_original(txn: Transaction, fork: Identity) -> CapsWanted | None:
    """A person's fork has a cap of the same size, from nothing. An agent's shares the very cap."""
    if fork.source != "client" or fork.slot_of is None:
        return None
    row = book.cap_row(txn, Pot("session", fork.slot_of))
    return CapsWanted(row.usd, row.batch) if row.usd is not None or row.batch else None
