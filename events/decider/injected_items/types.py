"""The state, events and inputs of injected items."""

from __future__ import annotations

from moorage.events.model.base import Value
from moorage.events.model.identity import Identity
from moorage.events.model.items import Bounded, Message, PastItem, ToolCall
from moorage.events.model.operation import Once
from moorage.events.model.reviews import Subject


class RecordedOutput(Value, frozen=True, tag_field="kind", tag="output"):
    call_id: str
    output: Bounded


Recorded = Message | ToolCall | RecordedOutput


class Inject(Once, frozen=True, tag="inject"):
    """`known` is the journal's word on the call ids: whether each that it holds has an output."""

    items: tuple[Recorded, ...]
    known: dict[str, bool] | None = None


class Trial(Value, frozen=True, tag="trial"):
    """Makes a session with no agent, which lasts for one review of `subject` or of its `items`."""

    client_id: str
    review_id: str
    identity: Identity
    subject: Subject
    items: tuple[Recorded, ...] = ()


class ItemsRecorded(Value, frozen=True, tag="past.items_recorded"):
    """`outputs` are for calls, by item id."""

    entries: tuple[PastItem, ...]
    outputs: tuple[tuple[str, Bounded], ...] = ()
