"""Items that a client puts in the journal as a record. Nothing runs, and no agent hears of them."""

from __future__ import annotations

from collections.abc import Mapping

from moorage.events.decider.guardian import rules as guardian
from moorage.events.decider.injected_items import show
from moorage.events.decider.injected_items.types import Inject, ItemsRecorded, Recorded, Trial
from moorage.events.decider.lifecycle.types import SessionCreated
from moorage.events.decider.operations import rules as operations
from moorage.events.decider.schema import Draft, State
from moorage.events.model import ids, refusals
from moorage.events.model.base import Nothing
from moorage.events.model.items import Message, PastItem, ToolCall
from moorage.events.model.refusals import Refusal
from moorage.events.model.slice import Slice


def inject(draft: Draft, command: Inject) -> Refusal | None:
    state = draft.state
    if state.turns.open or state.delivery.attempt or state.imports.reading:
        return Refusal(refusals.CONFLICT, "The session is at work. Wait until it is idle.")
    if refusal := _record(draft, command.items, command.known or {}):
        return refusal
    operations.done(draft, command.operation, Nothing())
    return None


def trial(draft: Draft, command: Trial) -> Refusal | None:
    if draft.state.lifecycle.identity is not None:
        return Refusal(refusals.CONFLICT, "That session id is taken.")
    draft.emit(SessionCreated(command.identity))
    return _record(draft, command.items, {}) or guardian.ask(draft, command)


def _record(draft: Draft, items: tuple[Recorded, ...], known: Mapping[str, bool]) -> Refusal | None:
    has_output, entries, outputs = dict(known), [], []
    for index, item in enumerate(items):
        if isinstance(item, Message):
            entries.append(PastItem(f"{draft.new_id('recorded')}-{index}", None, 0, item))
            continue
        call_id, is_call = item.call_id, isinstance(item, ToolCall)
        if not call_id.strip() or (call_id in has_output if is_call else has_output.get(call_id)):
            return Refusal(refusals.INVALID, f"The call_id {call_id!r} is blank or repeated.")
        if isinstance(item, ToolCall):
            entries.append(PastItem(ids.recorded_call_id(call_id), None, 0, item))
        elif call_id in has_output:
            outputs.append((ids.recorded_call_id(call_id), item.output))
        else:
            return Refusal(refusals.INVALID, f"No recorded call has the call_id {call_id!r}.")
        has_output[call_id] = not is_call
    if items:
        draft.emit(ItemsRecorded(tuple(entries), tuple(outputs)))
    return None


SLICE = Slice[State](inputs={Inject: inject, Trial: trial}, show=show.SHOW)
