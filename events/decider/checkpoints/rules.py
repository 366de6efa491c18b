"""The files are captured as the first agent starts, and after each turn. The next one waits."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from moorage.events.decider.checkpoints import show
from moorage.events.decider.checkpoints.types import (
    CaptureBegan,
    Captured,
    Checkpoints,
    CheckpointsKept,
    TakeCapture,
)
from moorage.events.decider.lifecycle.types import SessionCreated
from moorage.events.decider.output.types import NoteWritten, ToolWritten
from moorage.events.decider.schema import Draft, Event, State
from moorage.events.decider.turns.types import TurnEnded
from moorage.events.model import effects
from moorage.events.model.checkpoints import Capture, Kept, Moment, failed
from moorage.events.model.conversation import ForkPoint
from moorage.events.model.items import Status
from moorage.events.model.slice import Point, Slice
from moorage.events.model.stream import Restored

OVERTAKEN = "The agent went on by itself before the files were captured."
RESTORED = "The store was restored from a backup before the files were captured."


def keep(draft: Draft, *kept: Kept) -> None:
    draft.emit(CheckpointsKept(kept, draft.state.position + 1, draft.state.checkpoints.position))


def conclude(draft: Draft, capture: Capture) -> None:
    moment, is_news = draft.state.checkpoints.owed[0], draft.state.checkpoints.previous is not None
    keep(draft, Kept(moment, capture, draft.now_ms))
    if capture.name is None and (is_news or moment.turn == 0):
        text = f"Checkpoint {moment.turn} is missing. {capture.missing[0].reason}"
        draft.emit(NoteWritten(draft.new_id("note"), None, Status(text, tone="warning")))


def give_up(draft: Draft, reason: str) -> None:
    while draft.state.checkpoints.owed:
        conclude(draft, failed(reason))


def react(draft: Draft) -> None:
    state, own = draft.state, draft.state.checkpoints
    if state.shelf is None or state.lifecycle.erased:
        return
    is_launched = state.process.phase in ("starting", "ready")
    if own.next_turn == 0 and is_launched and not draft.gate("start"):
        draft.emit(CaptureBegan(Moment(0, point(state))))
    if own.ended:
        give_up(draft, OVERTAKEN)
        # Of several turns that end in one commit, only the last one's point is known.
        handle = state.lifecycle.handle
        known = ForkPoint(handle, "") if handle and len(own.ended) > 1 else point(state)
        draft.emit(CaptureBegan(replace(own.ended[0], turn=own.next_turn, point=known)))
    elif own.owed and state.turns.open and _calls_a_tool(draft, state.turns.open.id):
        give_up(draft, OVERTAKEN)


def point(state: State) -> ForkPoint | None:
    own, context = state.lifecycle.point, state.context
    reported = context.inherited or context.reported_at_point
    return own and replace(own, reported=reported)


def is_leaving(state: State) -> bool:
    is_unborn = not state.exists and state.process.phase == "none"
    return is_unborn or state.lifecycle.deleting or state.lifecycle.hold == "closing"


def _calls_a_tool(draft: Draft, turn_id: str) -> bool:
    return any(isinstance(each, ToolWritten) and each.turn_id == turn_id for each in draft.events)


def name_of(state: State, turn: int) -> str:
    """After a restore the same turn may come again, with other files."""
    return f"{turn}-{state.identity.epoch}"


def pending(state: State) -> Iterator[effects.Effect]:
    own = state.checkpoints
    if own.owed and (shelf := state.shelf):
        name, leaves = name_of(state, own.owed[0].turn), is_leaving(state)
        named = (name, own.previous, own.first)
        yield TakeCapture(f"capture:{name}", state.identity, shelf, leaves, *named)


def on_reply(draft: Draft, _: TakeCapture, reply: Captured) -> None:
    conclude(draft, reply.capture)


def gate(state: State, point: Point) -> str | None:
    own = state.checkpoints
    return "its checkpoint" if point in ("turn", "idle") and (own.owed or own.ended) else None


def evolve(own: Checkpoints, event: Event, at: int) -> Checkpoints:
    match event:
        case SessionCreated(identity) if not own.key:
            return replace(own, key=identity.epoch)
        case TurnEnded(turn=turn) if own.next_turn:
            return replace(
                own, ended=(*own.ended, Moment(0, None, turn.turn_id, turn.user_item_id))
            )
        case CaptureBegan(moment):
            ended = own.ended[1:] if moment.turn_id else own.ended
            return replace(own, next_turn=moment.turn + 1, ended=ended, owed=(*own.owed, moment))
        case CheckpointsKept(kept, position):
            last = kept[-1]
            owed = tuple(each for each in own.owed if each.turn > last.moment.turn)
            own = replace(own, next_turn=max(own.next_turn, last.moment.turn + 1), owed=owed)
            first = kept[0].capture.name if kept[0].moment.turn == 0 else own.first
            own = replace(own, first=first, changes=last.capture.in_all)
            return replace(own, previous=last.capture.name, position=position)
    return own


SLICE = Slice[State](
    "checkpoints",
    evolve,
    after={Restored: lambda draft, _: give_up(draft, RESTORED)},
    react=react,
    pending=pending,
    on_reply=on_reply,
    gate=gate,
    show=show.SHOW,
)
