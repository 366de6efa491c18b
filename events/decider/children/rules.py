"""Archiving a tree of sessions, bringing it back, and deleting a session's reviewers.

    close ──▶ list the children ──▶ tell each, which does the same ──▶ answer

A session closes first, and a child that is still on its way is refused, so the list is whole.
"""

from __future__ import annotations

from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from moorage.events.decider.children import show
from moorage.events.decider.children.types import (
    Action,
    Cascade,
    CascadeBegan,
    CascadeEnded,
    ChildrenFound,
    ChildrenListed,
    ChildReplied,
    Delete,
    ListChildren,
    SetArchived,
)
from moorage.events.decider.lifecycle import rules as lifecycle
from moorage.events.decider.lifecycle.types import ArchivedSet, Create
from moorage.events.decider.operations import rules as operations
from moorage.events.decider.schema import Draft, Event, State
from moorage.events.model import effects, refusals
from moorage.events.model.operation import hosts_operation
from moorage.events.model.refusals import Refusal
from moorage.events.model.results import Archived
from moorage.events.model.slice import Slice

MAX_TOLD_AT_ONCE = 32
UNDER_WAY = Refusal(
    refusals.RECONCILING, "The session is still being archived or unarchived.", retryable=True
)
OVERTAKEN = Refusal(refusals.CONFLICT, "The session was unarchived meanwhile.")


def set_archived(draft: Draft, command: SetArchived) -> Refusal | None:
    state, root, operation = draft.state, command.along_with, command.operation
    own_id, earlier = state.identity.session_id, state.cascade
    if command.archived and root and _is_a_working_fork(draft):
        operations.done(draft, operation, Archived(left_running=(own_id,)))
        return None
    # What was archived by itself, or with another, is not brought back with this one.
    archived_with = state.lifecycle.archived_with
    changes = command.archived != state.lifecycle.archived
    changes = changes and (command.archived or root in (None, archived_with))
    if earlier:
        if not (changes and earlier.action == "archive" and earlier.waiting is None):
            return UNDER_WAY
        # It is undone before any child has heard of it, and its agent may never be proved gone.
        _end(draft, earlier, OVERTAKEN)
    operations.begin(draft, operation, "workflow")
    action: Action = "archive" if command.archived else "unarchive"
    if changes:
        draft.emit(ArchivedSet(command.archived, root if command.archived else None))
    if command.archived:
        lifecycle.begin_closing(draft)
    root = root or (None if command.archived else archived_with) or own_id
    is_news = changes and command.along_with and not state.identity.is_reviewer
    report = Archived((own_id,) if is_news else ())
    draft.emit(CascadeBegan(draft.new_id("cascade"), action, root, operation.id, report))
    return None


def _is_a_working_fork(draft: Draft) -> bool:
    """A person made it to go its own way. What an agent forks is one of its threads."""
    state = draft.state
    is_at_work = state.is_at_work or state.goals.is_active or draft.gate("idle")
    is_a_persons = state.imports.is_fork and state.identity.source == "client"
    return is_a_persons and bool(is_at_work) and not state.lifecycle.hold


def admit_child(parent: State, command: Create) -> Refusal | None:
    """A thread would escape its parent's archiving, and any child might lose their shared files."""
    name = command.identity.parent_session_id
    if parent.lifecycle.deleting or not parent.exists:
        return Refusal(refusals.CONFLICT, f"Session {name} has been deleted.")
    if parent.lifecycle.archived and command.copy is None:
        return Refusal(refusals.CONFLICT, f"Session {name} has been archived.")
    return None


def delete_reviewers(draft: Draft) -> None:
    draft.emit(CascadeBegan(draft.new_id("cascade"), "delete", draft.state.identity.session_id))


def pending(state: State) -> Iterator[effects.Effect]:
    if (own := state.cascade) is None:
        return
    identity = state.identity
    if own.waiting is None and (own.action != "archive" or state.lifecycle.hold == "closed"):
        yield ListChildren(own.id, identity.session_id, only_reviewers=own.action == "delete")
    for child in (own.waiting or ())[:MAX_TOLD_AT_ONCE]:
        name = f"{own.id}:{child}"
        operation = hosts_operation("host", own.began_at, identity.epoch, name)
        archiving = SetArchived(operation, own.action == "archive", own.root)
        yield effects.Tell(name, child, Delete(operation) if own.action == "delete" else archiving)


def on_reply(draft: Draft, effect: effects.Effect, reply: ChildrenListed | effects.Replied) -> None:
    if isinstance(reply, ChildrenListed):
        draft.emit(ChildrenFound(reply.session_ids))
    elif isinstance(effect, effects.Tell):
        refusal = reply.refusal
        is_gone = refusal is not None and refusal.code == refusals.NOT_FOUND
        report = msgspec.convert(reply.value or {}, Archived)
        draft.emit(ChildReplied(effect.address, report, None if is_gone else refusal))


def react(draft: Draft) -> None:
    if (own := draft.state.cascade) and own.waiting == ():
        _end(draft, own, own.refusal or own.report)


def _end(draft: Draft, cascade: Cascade, outcome: Archived | Refusal) -> None:
    draft.emit(CascadeEnded())
    if cascade.operation_id and cascade.operation_id in operations.workflows(draft.state):
        operations.settle(draft, cascade.operation_id, outcome)


def evolve(own: Cascade | None, event: Event, at: int) -> Cascade | None:
    match event:
        case CascadeBegan(cascade_id, action, root, operation_id, report):
            return Cascade(cascade_id, action, root, operation_id, at, report)
        case ChildrenFound(session_ids) if own:
            return replace(own, waiting=session_ids)
        case ChildReplied(child, report, refusal) if own:
            waiting = tuple(each for each in own.waiting or () if each != child)
            left = own.report.left_running + report.left_running
            report = Archived(own.report.changed + report.changed, left)
            named = refusal and replace(refusal, message=f"Session {child}: {refusal.message}")
            return replace(own, waiting=waiting, report=report, refusal=own.refusal or named)
        case CascadeEnded():
            return None
    return own


SLICE = Slice[State](
    "cascade",
    evolve,
    inputs={SetArchived: set_archived},
    react=react,
    pending=pending,
    on_reply=on_reply,
    keeps_awake=lambda state: state.cascade,
    show=show.SHOW,
)
