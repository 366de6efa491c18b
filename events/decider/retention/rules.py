"""An archived or landed session gives up its files, and keeps its record.

    survey ──▶ teardown ──▶ removal

Each step can end it with the files kept. A message waits for its end, and then makes them again.
"""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from moorage.events.decider.agent_process import rules as agent_process
from moorage.events.decider.agent_process.types import AgentLaunched
from moorage.events.decider.delivery.types import MessageQueued
from moorage.events.decider.goals.types import GoalChanged
from moorage.events.decider.landing.types import LandingBegan, LandingEnded
from moorage.events.decider.lifecycle.types import ArchivedSet
from moorage.events.decider.operations import rules as operations
from moorage.events.decider.retention import show
from moorage.events.decider.retention.types import (
    FilesGone,
    Free,
    FreeFiles,
    FreeingEnded,
    FreeingStepped,
    Retention,
    Surveyed,
    SurveyFiles,
)
from moorage.events.decider.schema import Draft, Event, State
from moorage.events.decider.settings.honouring import sandbox_for_setup
from moorage.events.decider.turns.types import TurnStarted
from moorage.events.model import effects, refusals
from moorage.events.model.refusals import Refusal
from moorage.events.model.retention import Freed
from moorage.events.model.slice import Point, Slice
from moorage.events.model.stream import Restored
from moorage.events.text.cutting import one_line

OUTPUT_CHARS = 300


def free(draft: Draft, command: Free) -> Refusal | None:
    state = draft.state
    if not state.retention.is_due(draft.now_ms, command.age_ms):
        return Refusal(refusals.CONFLICT, "It is in use again, or has been freed.")
    may_unload = state.retention.landed_at and agent_process.unload_timer(state)
    is_used = state.process.phase != "none" and not may_unload
    if state.retention.freeing or is_used or draft.gate("idle"):
        return Refusal(refusals.CONFLICT, "It is still being closed or freed.")
    agent_process.stop(draft, "unload")
    operations.begin(draft, command.operation, "other")
    draft.emit(FreeingStepped("survey", command.operation.id))
    return None


def _end(draft: Draft, kept: str | None) -> None:
    state, own = draft.state, draft.state.retention.freeing
    assert own is not None
    draft.emit(FreeingEnded(kept))
    if any(each.id == own.operation_id for each in state.operations):
        result = Freed(state.identity.session_id, state.lifecycle.title, own.size, kept)
        operations.settle(draft, own.operation_id, result)


def pending(state: State) -> Iterator[effects.Effect]:
    if (own := state.retention.freeing) is None or state.process.phase != "none":
        return
    identity, name = state.identity, f"{own.step}-{own.operation_id}"
    if own.step == "survey":
        yield SurveyFiles(name, identity)
    elif own.teardown and identity.worktree:
        top, sandbox = (
            replace(identity, cwd=identity.worktree.path),
            sandbox_for_setup(identity, network=True),
        )
        yield effects.Run(name, top, own.teardown, state.retention.stepped_at, sandbox=sandbox)
    else:
        yield FreeFiles(name, identity)


def on_reply(draft: Draft, _: effects.Effect, reply: Surveyed | effects.Ran | FilesGone) -> None:
    own = draft.state.retention.freeing
    assert own is not None
    if isinstance(reply, effects.Ran) and reply.exit_code != 0:
        _end(draft, f"Its teardown failed: {one_line(reply.output)[-OUTPUT_CHARS:]}")
    elif isinstance(reply, effects.Ran):
        draft.emit(replace(own, step="removal", teardown=None))
    elif isinstance(reply, FilesGone) or reply.kept:
        _end(draft, reply.kept)
    else:
        step = "teardown" if reply.teardown else "removal"
        draft.emit(replace(own, step=step, size=reply.size, teardown=reply.teardown))


def react(draft: Draft) -> None:
    """A teardown that has begun is seen through, so that the next agent gets a new set-up."""
    own, lifecycle = draft.state.retention.freeing, draft.state.lifecycle
    is_used = draft.state.retention.unused_since is None
    if own and (lifecycle.deleting or (own.step == "survey" and is_used)):
        _end(draft, "It was deleted or unarchived meanwhile.")


def restored(draft: Draft, _: Restored) -> None:
    if draft.state.retention.freeing:
        _end(draft, "The store was restored from a backup.")


def gate(state: State, point: Point) -> str | None:
    return "its files to be freed" if point == "launch" and state.retention.freeing else None


def evolve(own: Retention, event: Event, at: int) -> Retention:
    match event:
        case ArchivedSet(archived):
            return replace(own, archived_at=at if archived else None)
        case LandingEnded(landing) if landing.state in ("landed", "unchanged"):
            return replace(own, landed_at=at)
        case MessageQueued() | TurnStarted() | GoalChanged() | LandingBegan() if own.landed_at:
            return replace(own, landed_at=None)
        case FreeingStepped():
            return replace(
                own, freeing=event, stepped_at=at, is_freed=own.is_freed or event.step == "removal"
            )
        case FreeingEnded():
            return replace(own, freeing=None, is_done=event.kept is None)
        case AgentLaunched() if own.is_freed:
            return replace(own, is_freed=False, is_done=False)
    return own


SLICE = Slice[State](
    "retention",
    evolve,
    inputs={Free: free},
    after={Restored: restored},
    react=react,
    pending=pending,
    on_reply=on_reply,
    gate=gate,
    show=show.SHOW,
)
