"""What was said outside Moorage: importing a transcript, and handing a conversation off.

A transcript is read only while no agent runs, so the next agent starts with all that it holds.
"""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from moorage.events.decider.agent_process import rules as agent_process
from moorage.events.decider.agent_process.types import AgentReady
from moorage.events.decider.imports import show
from moorage.events.decider.imports.types import (
    FromTranscript,
    HandedOff,
    HandOff,
    Import,
    ImportEnded,
    ImportFile,
    ImportQueued,
    Imports,
    PastImported,
    PickUp,
    ReadTranscript,
    TranscriptEnded,
    TranscriptRead,
)
from moorage.events.decider.lifecycle import rules as lifecycle
from moorage.events.decider.lifecycle.types import Close, Create, SessionCreated, TitleSet
from moorage.events.decider.operations import rules as operations
from moorage.events.decider.output.types import NoteWritten
from moorage.events.decider.schema import Draft, Event, Mutation, State
from moorage.events.model import effects, refusals
from moorage.events.model.conversation import ProviderHandle
from moorage.events.model.items import Status
from moorage.events.model.refusals import Refusal
from moorage.events.model.slice import Point, Slice

BUSY = Refusal(refusals.CONFLICT, "The session is at work. Wait for it, or interrupt it first.")


def adopt(draft: Draft, handle: ProviderHandle) -> None:
    draft.emit(ImportQueued(draft.new_id("import"), handle))


def _adopt_if_resumed(draft: Draft, command: Create) -> None:
    if command.resume_from:
        adopt(draft, command.resume_from)


def begin(draft: Draft, command: ImportFile) -> Refusal | None:
    if draft.state.lifecycle.identity is None:
        draft.emit(SessionCreated(command.identity))
    elif draft.state.imports.reading:
        return Refusal(refusals.RECONCILING, "Another import is under way.", retryable=True)
    elif draft.state.identity.provider != command.identity.provider or not draft.state.exists:
        return Refusal(refusals.CONFLICT, "That session id is taken.")
    elif _is_busy(draft):
        return BUSY
    elif draft.state.process.phase == "unproved":
        return refusals.ownership_unknown(draft.state.process.error)
    operations.begin(draft, command.operation, "other")
    import_id, operation_id = draft.new_id("import"), command.operation.id
    draft.emit(ImportQueued(import_id, command.handle, command.path, operation_id))
    agent_process.stop(draft, "unload")
    return None


def hand_off(draft: Draft, command: HandOff) -> Refusal | None:
    if _is_busy(draft) or draft.state.imports.reading:
        return BUSY
    if refusal := lifecycle.close(draft, Close(command.client_id)):
        return refusal
    draft.emit(HandedOff())
    return None


def _is_busy(draft: Draft) -> bool:
    return draft.state.is_at_work or bool(draft.gate("idle"))


def pick_up(draft: Draft, _: PickUp) -> None:
    state = draft.state
    at_rest = state.process.phase == "none" and not state.imports.reading
    if state.imports.handed_off and state.lifecycle.handle and at_rest:
        adopt(draft, state.lifecycle.handle)


def waits_for_transcript(state: State, command: object) -> bool:
    """Whether the command is held while what was said elsewhere is picked up or imported."""
    makes_it = isinstance(command, Create | ImportFile)
    return state.exists and isinstance(command, Mutation | PickUp) and not makes_it


def take(draft: Draft, given: TranscriptRead | TranscriptEnded) -> None:
    reading = draft.state.imports.reading
    if reading is None or reading.id != given.import_id:
        return
    if isinstance(given, TranscriptRead):
        draft.emit(PastImported(given.entries, given.added, given.share))
        return
    report = replace(given.report, added=reading.added)
    is_whole_session = reading.operation_id is not None and given.error is None
    draft.emit(ImportEnded(report, given.error, given.usage, is_whole_session))
    if given.title and draft.state.lifecycle.title is None and given.error is None:
        draft.emit(TitleSet(given.title))
    if reading.operation_id:
        outcome = Refusal(refusals.INVALID, given.error) if given.error else report
        operations.settle(draft, reading.operation_id, outcome)
    elif trouble := given.error or " ".join(report.warnings[:3]):
        note = Status(f"The agent's transcript was not read whole. {trouble}", tone="warning")
        draft.emit(NoteWritten(draft.new_id("note"), None, note))


def pending(state: State) -> Iterator[effects.Effect]:
    if (reading := state.imports.reading) and state.process.phase == "none":
        yield ReadTranscript(reading.id, reading.handle, reading.path, reading.copy)


def evolve(imports: Imports, event: Event, at: int) -> Imports:
    match event:
        case ImportQueued(import_id, handle, path, operation_id, copy):
            reading = Import(import_id, handle, path, operation_id, copy=copy)
            return replace(imports, reading=reading, is_fork=imports.is_fork or copy is not None)
        case PastImported(_, added, share) if imports.reading:
            reading = replace(imports.reading, added=imports.reading.added + added, share=share)
            return replace(imports, reading=reading)
        case ImportEnded():
            return replace(imports, reading=None)
        case HandedOff():
            return replace(imports, handed_off=True)
        case AgentReady() if imports.handed_off:
            return replace(imports, handed_off=False)
    return imports


def gate(state: State, point: Point) -> str | None:
    return "its transcript to be read" if point == "launch" and state.imports.reading else None


SLICE = Slice[State](
    "imports",
    evolve,
    inputs={ImportFile: begin, HandOff: hand_off, PickUp: pick_up, FromTranscript: take},
    after={Create: _adopt_if_resumed},
    pending=pending,
    gate=gate,
    show=show.SHOW,
)
