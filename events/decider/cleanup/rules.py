"""A session's side of being deleted. It is erased last, since its log is what owes the rest.

    close ──▶ delete its reviewers ──▶ tell the host's cleanup of its files ──▶ erase

A session whose first agent never started goes the same way.
"""

from __future__ import annotations

from collections.abc import Iterator

from moorage.events.decider.bisecting import rules as bisecting
from moorage.events.decider.children import rules as children
from moorage.events.decider.children.types import Delete
from moorage.events.decider.cleanup import show
from moorage.events.decider.cleanup.types import (
    CLEANUP_ADDRESS,
    Erasure,
    ErasureStepped,
    Files,
    Remove,
)
from moorage.events.decider.lifecycle import rules as lifecycle
from moorage.events.decider.lifecycle.types import SessionErased
from moorage.events.decider.operations import rules as operations
from moorage.events.decider.schema import Draft, Event, State
from moorage.events.model import effects
from moorage.events.model.base import Nothing
from moorage.events.model.operation import hosts_operation
from moorage.events.model.places import Clone
from moorage.events.model.slice import Point, Slice
from moorage.events.model.stream import DIRECTORY, Row


def delete(draft: Draft, command: Delete) -> None:
    operations.begin(draft, command.operation, "workflow")
    lifecycle.begin_closing(draft, deletes=True, discard=command.discard)


def react(draft: Draft) -> None:
    state = draft.state
    is_wanted = state.lifecycle.deleting or (not state.exists and state.duty is None)
    if not is_wanted or state.lifecycle.erased or state.cascade:
        return
    step = state.erasure.step if state.erasure else None
    if step == "files" or not lifecycle.has_wound_down(state):
        return
    if state.checkpoints.owed or bisecting.is_under_way(state) or state.landing.current:
        return  # they would leave files behind
    # They hold copies of its journal. Those of an ephemeral session erase themselves.
    if step is None and state.guardian.had_reviewers and not state.identity.settings.ephemeral:
        draft.emit(ErasureStepped("reviewers"))
        children.delete_reviewers(draft)
    elif step != "done" and _files(state):
        draft.emit(ErasureStepped("files"))
    else:
        for operation_id in operations.workflows(state):
            operations.settle(draft, operation_id, Nothing())
        draft.emit(SessionErased())


def _files(state: State) -> Files | None:
    identity, shelf = state.identity, state.shelf if state.checkpoints.next_turn else None
    clone = Clone("", None, own.path, own.start) if (own := identity.clone) and own.path else None
    if identity.is_reviewer or not (identity.worktree or clone or shelf):
        return None
    return Files(identity.node, identity.settings.sandbox, identity.worktree, clone, shelf)


def pending(state: State) -> Iterator[effects.Effect]:
    if state.erasure and state.erasure.step == "files" and (files := _files(state)):
        operation = hosts_operation("host", state.erasure.at, state.identity.epoch, "cleanup")
        remove = Remove(operation, state.identity.session_id, files, state.lifecycle.discards)
        yield effects.Tell("cleanup", CLEANUP_ADDRESS, remove)


def gate(state: State, point: Point) -> str | None:
    """One that never started is under no hold, and its first prompt may still be waiting."""
    return "its erasure" if point == "launch" and state.erasure else None


def index(state: State) -> Iterator[Row]:
    """Of two that share files and are deleted at once, the later must not find the earlier."""
    identity = state.lifecycle.identity
    is_leaving = state.erasure is not None and state.erasure.step != "reviewers"
    if identity and not (identity.is_reviewer or is_leaving or state.retention.is_freed):
        needed = (identity.cwd, identity.clone.path if identity.clone else None)
        yield from (Row(DIRECTORY, f"{path}/") for path in needed if path)


def evolve(erasure: Erasure | None, event: Event, at: int) -> Erasure | None:
    return Erasure(event.step, at) if isinstance(event, ErasureStepped) else erasure


SLICE = Slice[State](
    "erasure",
    evolve,
    inputs={Delete: delete},
    react=react,
    pending=pending,
    on_reply=lambda draft, effect, reply: draft.emit(ErasureStepped("done")),
    gate=gate,
    index=index,
    show=show.SHOW,
)
