"""A session's side of the caps. The sums are in the store's book, which its actor reads for it.

While it is halted, no turn or compaction starts, and one that runs is interrupted. Its messages
and its goal wait, and go on by themselves once the halt is lifted.
"""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from moorage.events.decider.agent_process import rules as agent_process
from moorage.events.decider.caps import show
from moorage.events.decider.caps.types import (
    BatchJoined,
    CapNeared,
    Capped,
    CapSet,
    CutShort,
    HaltSet,
    HaltTold,
    SetCap,
)
from moorage.events.decider.delivery import rules as delivery
from moorage.events.decider.goals.types import GoalChanged, GoalClockSet
from moorage.events.decider.lifecycle.types import Create, HoldSet
from moorage.events.decider.operations import rules as operations
from moorage.events.decider.queue.types import TaskStopped
from moorage.events.decider.schema import Draft, Event, State
from moorage.events.decider.turns import rules as turns
from moorage.events.decider.turns.types import TurnEnded
from moorage.events.model import caps, envelope
from moorage.events.model import observations as seen
from moorage.events.model.base import Nothing
from moorage.events.model.slice import Point, Slice
from moorage.events.model.stream import HALTED, Row
from moorage.events.text import money
from moorage.events.text.wording import FROM_HOST, short_id

GO_ON = (
    f"{FROM_HOST} A cap on spending stopped your last turn, and now has room again. "
    "See how things stand, and finish it."
)


def create(draft: Draft, command: Create) -> None:
    wanted = command.caps or caps.CapsWanted()
    if wanted.usd is not None:
        draft.emit(CapSet("session", draft.state.identity.slot, wanted.usd))
    if wanted.batch:
        draft.emit(BatchJoined(wanted.batch))
    if wanted.batch and wanted.batch_usd is not None:
        draft.emit(CapSet("batch", wanted.batch, wanted.batch_usd))


def set_cap(draft: Draft, command: SetCap) -> None:
    draft.emit(CapSet(command.scope, command.key, command.usd, draft.new_id("cap")))
    operations.done(draft, command.operation, Nothing())


def take(draft: Draft, read: seen.CapsRead) -> None:
    before = draft.state.caps
    for cap in read.near:
        draft.emit(CapNeared(draft.new_id("cap"), cap))
    if caps.name_of(read.halt) == caps.name_of(before.halt):
        return
    if before.halt and draft.state.goals.is_active:  # waiting is no time spent on a goal
        draft.emit(GoalClockSet(before.since))
    draft.emit(HaltSet(read.halt))
    if read.halt is None and before.was_cut and not agent_process.has_work(draft.state):
        delivery.tell(draft, draft.new_name("go-on"), GO_ON)


def react(draft: Draft) -> None:
    state, own, turn = draft.state, draft.state.caps, draft.state.turns.open
    if own.halt is None or state.lifecycle.erased:
        return
    if not own.is_told and (turn or state.process.awaited or state.held_by):
        advice = money.way_out(own.halt, short_id(state.identity.session_id))
        draft.emit(HaltTold(draft.new_id("cap"), own.halt, advice))
    agent_process.stop_subagents(draft)
    if turn and turn.interrupt != "enforced":
        command = state.context.command
        is_persons_compaction = command and command.then is None
        if not (state.identity.is_reviewer or is_persons_compaction):
            draft.emit(CutShort())
        turns.interrupt(draft, enforced=True)


def gate(state: State, point: Point) -> str | None:
    """An agent still starts for a call that waits for one, which spends nothing."""
    if (halt := state.caps.halt) is None:
        return None
    is_awaited = operations.awaits_new_agent(state) or agent_process.has_work(state)
    is_held = point == "turn" or (point == "launch" and state.held_by and not is_awaited)
    return money.awaited(halt) if is_held else None


def index(state: State) -> Iterator[Row]:
    if halt := state.held_by:
        yield Row(HALTED, f"{halt.cap.pot.name} {envelope.digest(halt.name)[:16]}")


def evolve(own: Capped, event: Event, at: int) -> Capped:
    match event:
        case HaltSet(halt):
            return Capped(halt, at, was_cut=own.was_cut) if halt else Capped()
        case _ if own.halt is None:
            return own
        case HaltTold():
            return replace(own, is_told=True)
        case CutShort():
            return replace(own, was_cut=True)
        case TurnEnded(turn=turn) if turn.outcome == "success":
            return replace(own, was_cut=False)
        case TaskStopped() | HoldSet("closing"):
            return replace(own, was_cut=False)
        case GoalChanged(goal=goal, by=by) if by == "client" or (goal and goal.status != "active"):
            return replace(own, was_cut=False)
    return own


SLICE = Slice[State](
    "caps",
    evolve,
    inputs={SetCap: set_cap, seen.CapsRead: take},
    after={Create: create},
    react=react,
    gate=gate,
    index=index,
    show=show.SHOW,
)
