"""What the agent says and does, and which of its tool calls are still at work."""

from __future__ import annotations

from msgspec.structs import replace

from moorage.events.decider.imports.types import PastImported
from moorage.events.decider.output import show
from moorage.events.decider.output.types import (
    MessageWritten,
    NoteWritten,
    OutputAppended,
    TextAppended,
    ToolAbandoned,
    ToolWritten,
    Work,
)
from moorage.events.decider.schema import Draft, Event, State
from moorage.events.decider.turns import rules as turns
from moorage.events.decider.turns.types import TurnIdentified
from moorage.events.model import observations as seen
from moorage.events.model.slice import Slice

MAX_OPEN_CALLS = 1024


def observe(draft: Draft, observation: seen.OutputObservation) -> None:
    match observation:
        case seen.ItemBegan(turn_id):
            turns.owner(draft, turn_id, in_flight=True)
        case seen.TextGrew() | seen.MessageDone() if turns.is_flooded(draft.state.turns.open):
            pass
        case seen.TextGrew(item_id, turn_id, role, text, phase):
            turn_id = turns.owner(draft, turn_id, in_flight=True)
            if text:
                draft.emit(TextAppended(item_id, turn_id, role, text, phase))
                turns.stop_a_flood(draft)
        case seen.MessageDone(item_id, turn_id, body, streamed, was):
            if streamed or body.text or body.raw_reasoning:
                turn_id = turns.owner(draft, turn_id, in_flight=False)
                draft.emit(MessageWritten(item_id, turn_id, body, streamed, was))
                turns.stop_a_flood(draft)
        case seen.ToolSeen():
            _record_tool(draft, observation)
        case seen.OutputGrew(item_id, text):
            draft.emit(OutputAppended(item_id, text))
        case seen.Noted(note_id, turn_id, status):
            turn_id = turns.owner(draft, turn_id, in_flight=False)
            draft.emit(NoteWritten(note_id or draft.new_id("note"), turn_id, status))
        case seen.Recalled(entries):
            draft.emit(PastImported(entries, len(entries)))


def _record_tool(draft: Draft, tool: seen.ToolSeen) -> None:
    known = next((work for work in draft.state.work if work.item_id == tool.item_id), None)
    running = tool.body.state == "running"
    if known and running:
        return
    if known or tool.foreign:
        turn_id = known.turn_id if known else None
    else:
        turn_id = turns.owner(draft, tool.turn_id, in_flight=running)
    draft.emit(ToolWritten(tool.item_id, turn_id, tool.body, first=known is None))
    if running and turn_id in draft.state.turns.ended_ids:
        draft.emit(ToolAbandoned(tool.item_id))
    if len(draft.state.work) > MAX_OPEN_CALLS:
        draft.emit(ToolAbandoned(draft.state.work[0].item_id))


def evolve(work: tuple[Work, ...], event: Event, at: int) -> tuple[Work, ...]:
    match event:
        case ToolWritten(item_id, turn_id, body) if body.state == "running":
            return (*work, Work(item_id, turn_id, is_command=body.category == "command"))
        case ToolAbandoned(item_id, lives_on=True):
            return tuple(replace(w, abandoned=True) if w.item_id == item_id else w for w in work)
        case ToolWritten(item_id) | ToolAbandoned(item_id):
            return tuple(w for w in work if w.item_id != item_id)
        case TurnIdentified(turn=turn, item_ids=relabelled):
            return tuple(
                replace(w, turn_id=turn.turn_id) if w.item_id in relabelled else w for w in work
            )
    return work


SLICE = Slice[State](
    "work",
    evolve,
    folds_frequent=(ToolWritten, ToolAbandoned),
    inputs={seen.OutputObservation: observe},
    show=show.SHOW,
)
