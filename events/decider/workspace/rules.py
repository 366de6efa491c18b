"""Where a session goes is stored before anything is made or started there."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from moorage.events.decider.agent_process.types import AgentReady, AgentSpawned
from moorage.events.decider.retention.types import FreeingStepped
from moorage.events.decider.schema import Draft, Event, State
from moorage.events.decider.setup.types import SetupDue
from moorage.events.decider.workspace import moving, show
from moorage.events.decider.workspace.types import AgentPlaced, Move, PrepareWorkspace, WorktreeMade
from moorage.events.model import effects
from moorage.events.model import observations as seen
from moorage.events.model.slice import Point, Slice


def observe(draft: Draft, observation: seen.WorkspaceObservation) -> None:
    if isinstance(observation, seen.WorktreeReady):
        draft.emit(WorktreeMade())
    elif wanted := (before := draft.state.identity).unplaced:
        draft.emit(AgentPlaced(observation.workplace))
        has_own_now = wanted.after and observation.workplace.worktree not in (None, before.worktree)
        if has_own_now and draft.state.setup.stage == "none":
            draft.emit(SetupDue(network=not before.depth))


def gate(state: State, point: Point) -> str | None:
    if point != "start" or state.process.phase == "none":
        return None
    if state.identity.unplaced:
        return "its workspace"
    return "its worktree" if state.identity.worktree and not state.has_files else None


def pending(state: State) -> Iterator[effects.Effect]:
    if gate(state, "start"):
        own, identity = state.process, state.identity
        name = f"{'place' if identity.unplaced else 'worktree'}:{own.fence}"
        if identity.worktree and (landed := state.landing.landed) and landed.commit:
            # Its branch went with its files if it was merged, and is made again with its work.
            identity = replace(identity, worktree=replace(identity.worktree, start=landed.commit))
        yield PrepareWorkspace(name, identity, own.fence, own.delay, own.phase != "starting")


def evolve(has_files: bool, event: Event, at: int) -> bool:
    """The logs of format 1 do not say so, but an agent that has run proves it."""
    if isinstance(event, FreeingStepped):
        return has_files and event.step == "survey"
    return has_files or isinstance(event, WorktreeMade | AgentSpawned | AgentReady)


SLICE = Slice[State](
    "has_files",
    evolve,
    inputs={seen.WorkspaceObservation: observe, Move: moving.move},
    pending=pending,
    gate=gate,
    show=show.SHOW,
)
