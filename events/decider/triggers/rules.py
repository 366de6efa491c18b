"""What schedules and webhooks share: being added and removed, and the record of their runs."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from moorage.events.decider.operations import rules as operations
from moorage.events.decider.schema import TriggerDraft, TriggerState
from moorage.events.decider.triggers import show
from moorage.events.decider.triggers.types import (
    TRIGGER,
    AddTrigger,
    Condition,
    NextSlotSet,
    NoteDelivery,
    RemoveTrigger,
    RunNoted,
    Trigger,
    TriggerAdded,
    TriggerRemoved,
    address_of,
)
from moorage.events.model import refusals
from moorage.events.model.refusals import Refusal
from moorage.events.model.slice import Slice
from moorage.events.model.stream import Row
from moorage.events.model.triggers import TriggerKind, TriggerRun

RUNS_KEPT = 20
GONE = Refusal(refusals.INVALID, "It has just been removed.")


def name_is_taken(kind: TriggerKind, name: str) -> Refusal:
    advice = f"Choose another name, or remove that one with `moorage {kind} rm {name}`."
    return Refusal(refusals.CONFLICT, f"There is a {kind} {name} already. {advice}")


def add(draft: TriggerDraft, command: AddTrigger) -> Refusal | None:
    if taken := draft.state.trigger.definition:
        return name_is_taken(taken.kind, taken.name)
    draft.emit(TriggerAdded(command.definition))
    operations.acknowledge(draft, command.operation)
    return None


def remove(draft: TriggerDraft, command: RemoveTrigger) -> Refusal | None:
    if draft.state.trigger.definition is None:
        return GONE
    draft.emit(TriggerRemoved())
    operations.acknowledge(draft, command.operation)
    return None


def note_delivery(draft: TriggerDraft, command: NoteDelivery) -> Refusal | None:
    own = draft.state.trigger.definition
    if own is None or own.id != command.trigger_id:
        return GONE
    note(draft, command.run)
    operations.acknowledge(draft, command.operation)
    return None


def note(draft: TriggerDraft, run: TriggerRun, firing_id: str | None = None) -> None:
    """Of failures in a row only the first alerts, or a schedule could do so every minute."""
    own = draft.state.trigger
    assert own.definition is not None
    is_news = run.outcome == "failed" and failure(own) is None
    address = address_of(own.definition.kind, own.definition.name)
    draft.emit(RunNoted(run, firing_id, address if is_news else None))


def failure(own: Trigger) -> TriggerRun | None:
    """The latest run that was tried, if it could not start."""
    tried = next((run for run in own.runs if run.outcome in ("started", "failed")), None)
    return tried if tried and tried.outcome == "failed" else None


def condition(state: TriggerState) -> Condition:
    cursor = state.clockwork.cursor
    if state.clockwork.is_paused:
        return "paused"
    if failure(state.trigger):
        return "failing"
    return "done" if isinstance(cursor, NextSlotSet) and cursor.next_at is None else "active"


def index(state: TriggerState) -> Iterator[Row]:
    if own := state.trigger.definition:
        yield Row(TRIGGER, f"{own.kind} {own.name} {condition(state)}")


def evolve(own: Trigger, event: object, at: int) -> Trigger:
    match event:
        case TriggerAdded(definition):
            return Trigger(definition, at)
        case TriggerRemoved():
            return Trigger()
        case RunNoted(run):
            started = run.session_id if run.outcome == "started" else own.session_id
            return replace(own, runs=(run, *own.runs)[:RUNS_KEPT], session_id=started)
    return own


SLICE = Slice[TriggerState](
    "trigger",
    evolve,
    inputs={AddTrigger: add, RemoveTrigger: remove, NoteDelivery: note_delivery},
    index=index,
    show=show.SHOW,
)
