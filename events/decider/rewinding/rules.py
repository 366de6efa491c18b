"""A fork takes over its original's checkpoints. A rewind in place takes these steps:

    stop the agent ──▶ capture the present ──▶ cut the conversation, restore ──▶ capture again

No agent starts meanwhile, and nothing is changed unless the first capture succeeds.
"""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from moorage.events.decider.agent_process import rules as agent_process
from moorage.events.decider.agent_process.types import AgentEnded
from moorage.events.decider.checkpoints import rules as checkpoints
from moorage.events.decider.checkpoints.types import CaptureBegan, CheckpointsKept
from moorage.events.decider.context.types import ContextWasReset
from moorage.events.decider.lifecycle.types import BranchChosen, Create
from moorage.events.decider.operations import rules as operations
from moorage.events.decider.output.types import NoteWritten
from moorage.events.decider.rewinding import show, words
from moorage.events.decider.rewinding.types import (
    BringFiles,
    Brought,
    FilesBrought,
    InheritanceTaken,
    InPlace,
    RewindBegan,
    RewindEnded,
    Rewinding,
    RewindInPlace,
    RewindStepped,
)
from moorage.events.decider.schema import Draft, Event, State
from moorage.events.decider.workspace import rules as workspace
from moorage.events.model import effects, refusals
from moorage.events.model.checkpoints import Moment, Rewound
from moorage.events.model.conversation import Branch
from moorage.events.model.items import Status
from moorage.events.model.refusals import Refusal
from moorage.events.model.slice import Point, Slice
from moorage.events.model.stream import Restored

AT_WORK = Refusal(refusals.CONFLICT, "The session is at work. Wait for it, or interrupt it first.")


def inherit(draft: Draft, command: Create) -> None:
    if own := command.inherits:
        names = tuple(filter(None, (*(each.capture.name for each in own.kept), own.lay)))
        checkpoints.keep(draft, *own.kept)
        draft.emit(
            InheritanceTaken(own.source, names, own.lay, own.digest, own.moved_from, own.notes)
        )


def begin(draft: Draft, command: RewindInPlace) -> Refusal | None:
    state = draft.state
    if state.process.phase == "unproved":
        return refusals.ownership_unknown(state.process.error)
    is_starting = state.process.phase == "starting" or state.rewinding.inheriting
    if state.is_at_work or state.goals.is_active or is_starting or draft.gate("idle"):
        return AT_WORK
    operations.begin(draft, command.operation, "other")
    draft.emit(RewindBegan(command.operation.id, command.to))
    agent_process.stop(draft, "unload")  # and with it whatever it has left running
    return None


def react(draft: Draft) -> None:
    state, own = draft.state, draft.state.rewinding.in_place
    if own is None or state.checkpoints.owed or state.checkpoints.ended:
        return
    if own.step == "stopping" and state.process.phase == "unproved":
        _end(draft, refusals.ownership_unknown(state.process.error))
    elif own.step == "stopping" and state.process.phase == "none" and not state.turns.open:
        draft.emit(RewindStepped("saving"))
        draft.emit(CaptureBegan(Moment(state.checkpoints.next_turn, checkpoints.point(state))))
    elif own.step == "saving" and state.checkpoints.previous is None:
        kept = next(each for each in draft.events[::-1] if isinstance(each, CheckpointsKept))
        _end(draft, Refusal(refusals.INVALID, words.unsaved(kept.kept[-1].capture)))
    elif own.step == "saving":
        draft.emit(BranchChosen(Branch(own.to.point)))
        draft.emit(RewindStepped("restoring"))
    elif own.step == "recording" and own.error:
        _end(draft, Refusal(refusals.INVALID, " ".join(state.rewinding.notes)))
    elif own.step == "recording":
        undo = state.checkpoints.next_turn - 2
        _end(draft, Rewound(state.identity.session_id, state.rewinding.notes, undo))


def _end(draft: Draft, outcome: Rewound | Refusal) -> None:
    assert draft.state.rewinding.in_place is not None
    operations.settle(draft, draft.state.rewinding.in_place.operation_id, outcome)
    draft.emit(RewindEnded())


def restored(draft: Draft, _: Restored) -> None:
    if draft.state.rewinding.in_place:
        _end(draft, Refusal(refusals.CONFLICT, "The store was restored from a backup meanwhile."))


def pending(state: State) -> Iterator[effects.Effect]:
    own, shelf = state.rewinding, state.shelf
    if shelf is None or not (own.inheriting or own.in_place):
        return
    given = (state.identity, shelf, checkpoints.is_leaving(state))
    if own.inheriting and state.process.phase != "none" and not workspace.gate(state, "start"):
        yield BringFiles(f"inherit:{state.process.fence}", *given, own.inheriting)
    elif own.in_place and own.in_place.step == "restoring":
        present, name = state.checkpoints.previous or "", own.in_place.to.name
        yield BringFiles(f"restore:{own.in_place.operation_id}", *given, None, present, name)


def on_reply(draft: Draft, effect: BringFiles, reply: Brought) -> None:
    state, own = draft.state, draft.state.rewinding
    left = words.left(reply.left, reply.left_count)
    if effect.inheriting and own.is_laying and reply.error:
        cause = f"The files cannot be put into the worktree. {reply.error}"
        draft.emit(AgentEnded(cause, True, True))
        return
    if effect.inheriting:
        draft.emit(FilesBrought((*effect.inheriting.notes, *left)))
    elif own.in_place:
        to, turn = own.in_place.to, state.checkpoints.next_turn
        said = words.in_place(to.turn, turn - 1, reply.error)
        draft.emit(FilesBrought((said, *to.notes, *left), reply.error))
        draft.emit(CaptureBegan(Moment(turn, to.point, rewound_to=to.turn)))
    if notes := draft.state.rewinding.notes:
        note = Status(" ".join(notes), tone="warning" if left or reply.error else None)
        draft.emit(NoteWritten(draft.new_id("note"), None, note))


def gate(state: State, point: Point) -> str | None:
    own = state.rewinding
    if own.in_place and point != "start":
        return "its rewind"
    if own.inheriting and state.process.phase != "none" and point in ("start", "turn"):
        return "its files" if own.is_laying or point == "turn" else None
    return None


def evolve(own: Rewinding, event: Event, at: int) -> Rewinding:
    match event:
        case InheritanceTaken():
            return Rewinding(event, None, event.digest, event.moved_from, event.notes)
        case RewindBegan(operation_id, to):
            return replace(own, in_place=InPlace(operation_id, to))
        case RewindStepped(step) if own.in_place:
            digest = own.in_place.to.digest if step == "restoring" else own.digest
            return replace(own, in_place=replace(own.in_place, step=step), digest=digest)
        case FilesBrought(notes, error):
            in_place = own.in_place and replace(own.in_place, step="recording", error=error)
            return replace(own, inheriting=None, in_place=in_place, notes=notes)
        case RewindEnded():
            return replace(own, in_place=None)
        case ContextWasReset(reset=reset) if reset.kind == "clear" and own != Rewinding():
            return replace(own, digest=None, moved_from=None)
    return own


SLICE = Slice[State](
    "rewinding",
    evolve,
    inputs={RewindInPlace: begin},
    before={Restored: restored},
    after={Create: inherit},
    react=react,
    pending=pending,
    on_reply=on_reply,
    gate=gate,
    show=show.SHOW,
)
