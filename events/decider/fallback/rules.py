"""Falling back takes these steps, and the session keeps its files, goal, check, cap and landing:

a turn fails ──▶ stop the agent ──▶ fit the next, and digest the journal ──▶ start that one
"""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from moorage.events.decider.agent_process import rules as agent_process
from moorage.events.decider.agent_process.types import Observed
from moorage.events.decider.context.types import ContextWasReset
from moorage.events.decider.delivery import rules as delivery
from moorage.events.decider.fallback import show, words
from moorage.events.decider.fallback.types import (
    AgentReplaced,
    FallbackBegan,
    FallbackFailed,
    FallbacksNamed,
    FindSuccessor,
    Succession,
    SuccessorFound,
)
from moorage.events.decider.lifecycle.types import BranchChosen, Create
from moorage.events.decider.rewinding.types import RewindStepped
from moorage.events.decider.schema import Draft, Event, State
from moorage.events.decider.turns.types import TurnEnded
from moorage.events.model import effects
from moorage.events.model.conversation import Branch
from moorage.events.model.fallbacks import Stint
from moorage.events.model.slice import Point, Slice

# A goal tries again by itself, so its provider counts as down only after so many failed turns.
FAULTS_THAT_MEAN_DOWN = 3


def create(draft: Draft, command: Create) -> None:
    if command.fallbacks:
        draft.emit(FallbacksNamed(command.fallbacks))


def begin_if_due(draft: Draft, _: Observed) -> None:
    """Ahead of the reactions, in which the goal would give up or wait for the reset."""
    state, own = draft.state, draft.state.fallback
    if not own.left or own.due or state.queue.stopped or state.lifecycle.hold:
        return
    ended = next((each for each in reversed(draft.events) if isinstance(each, TurnEnded)), None)
    if ended is None or ended.limit is None or ended.limit.kind == "login":
        return
    is_spent = ended.limit.kind == "usage"
    if is_spent or not state.goals.is_active or own.faults >= FAULTS_THAT_MEAN_DOWN:
        reason = words.OUT_OF_QUOTA if is_spent else words.IS_DOWN
        draft.emit(FallbackBegan(draft.new_id("fallback"), reason))


def react(draft: Draft) -> None:
    if draft.state.fallback.due:
        agent_process.stop(draft, "unload")


def pending(state: State) -> Iterator[effects.Effect]:
    own = state.fallback
    if own.due and state.process.phase == "none":
        yield FindSuccessor(f"{own.due.fallback_id}:{len(own.left)}", state.identity, own.left[0])


def on_reply(draft: Draft, effect: FindSuccessor, found: SuccessorFound) -> None:
    state, own, item_id = draft.state, draft.state.fallback, draft.new_id("fallback")
    assert own.due is not None
    if found.successor is None:
        draft.emit(FallbackFailed(item_id, effect.wanted.agent, found.error or ""))
        return
    before = Stint(state.identity.agent, own.turns, draft.now_ms, own.due.reason)
    draft.emit(AgentReplaced(item_id, before, found.successor, found.digest))
    draft.emit(BranchChosen(Branch()))
    goal = state.goals.goal
    is_called_off = (
        state.queue.stopped or state.lifecycle.hold or (goal and goal.status == "paused")
    )
    if not (is_called_off or state.goals.is_active):
        delivery.tell(draft, draft.new_name("go-on"), words.GO_ON)


def gate(state: State, point: Point) -> str | None:
    own = state.fallback
    return f"{own.left[0].agent} to take over" if own.due and point != "start" else None


def evolve(own: Succession, event: Event, at: int) -> Succession:
    match event:
        case FallbacksNamed(fallbacks):
            return replace(own, left=fallbacks)
        case TurnEnded(limit=limit) if own.left:
            return replace(own, turns=own.turns + 1, faults=own.faults + 1 if limit else 0)
        case FallbackBegan():
            return replace(own, due=event)
        case FallbackFailed():
            return replace(own, left=own.left[1:], due=own.due if own.left[1:] else None)
        case AgentReplaced(before=before, digest=digest):
            return Succession(own.left[1:], None, (*own.stints, before), digest=digest)
        case ContextWasReset(reset=reset) if own.digest and reset.kind == "clear":
            return replace(own, digest=None)
        case RewindStepped("restoring") if own.digest:
            return replace(own, digest=None)
    return own


SLICE = Slice[State](
    "fallback",
    evolve,
    after={Create: create, Observed: begin_if_due},
    react=react,
    pending=pending,
    on_reply=on_reply,
    gate=gate,
    show=show.SHOW,
)
