"""The host's side: it removes deleted sessions' files, so a node that is away delays no erasure."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from moorage.events.decider.cleanup import show
from moorage.events.decider.cleanup.types import (
    DiscardsRevoked,
    FilesRemoved,
    Removal,
    RemovalDue,
    RemovalEnded,
    RemovalPostponed,
    RemovalQueued,
    Remove,
    RemoveFiles,
)
from moorage.events.decider.operations import rules as operations
from moorage.events.decider.schema import CleanupDraft, CleanupState
from moorage.events.model import effects
from moorage.events.model.slice import Slice
from moorage.events.model.stream import Restored

FIRST_WAIT_MS, LONGEST_WAIT_MS = 2000, 10 * 60_000
GIVEN_UP_AFTER_MS = 7 * 24 * 3_600_000


def queue(draft: CleanupDraft, command: Remove) -> None:
    removal_id, files = draft.new_id("removal"), command.files
    removal = Removal(removal_id, command.session_id, files, command.discard, draft.now_ms)
    draft.emit(RemovalQueued(removal))
    operations.acknowledge(draft, command.operation)


def restored(draft: CleanupDraft, _: Restored) -> None:
    """The files may have changed since the backup, so none are discarded unseen."""
    if any(removal.discard for removal in draft.state.removals):
        draft.emit(DiscardsRevoked())


def _next(state: CleanupState) -> Removal | None:
    """One at a time and in order, since a worktree may be of a clone that goes after it."""
    return next((removal for removal in state.removals if removal.again_at is None), None)


def is_done_for_now(session_id: str, state: CleanupState) -> bool:
    return not any(r.session_id == session_id and r.again_at is None for r in state.removals)


def pending(state: CleanupState) -> Iterator[effects.Effect]:
    if removal := _next(state):
        yield RemoveFiles(f"{removal.id}:{removal.tries}", removal.files, removal.discard)


def on_reply(draft: CleanupDraft, _: RemoveFiles, reply: FilesRemoved) -> None:
    removal = _next(draft.state)
    assert removal is not None
    if reply.trouble and draft.now_ms - removal.asked_at < GIVEN_UP_AFTER_MS:
        wait_ms = min(FIRST_WAIT_MS * 2 ** min(removal.tries, 16), LONGEST_WAIT_MS)
        draft.emit(RemovalPostponed(removal.id, reply.trouble, draft.now_ms + wait_ms))
    else:
        draft.emit(RemovalEnded(removal.id, reply.trouble))


def alarms(state: CleanupState) -> Iterator[effects.Alarm]:
    for removal in state.removals:
        if removal.again_at is not None:
            yield effects.Alarm(f"{removal.id}:wait-{removal.tries}", removal.again_at)


def on_timer(draft: CleanupDraft, alarm: effects.Alarm) -> None:
    draft.emit(RemovalDue(alarm.id.rpartition(":")[0]))


def evolve(removals: tuple[Removal, ...], event: object, at: int) -> tuple[Removal, ...]:
    match event:
        case RemovalQueued(removal):
            return (*removals, removal)
        case RemovalPostponed(own, _, until):
            return tuple(
                replace(r, tries=r.tries + 1, again_at=until) if r.id == own else r
                for r in removals
            )
        case RemovalDue(own):  # it goes last, since another may be under way
            due = (replace(r, again_at=None) for r in removals if r.id == own)
            return (*(r for r in removals if r.id != own), *due)
        case RemovalEnded(own):
            return tuple(r for r in removals if r.id != own)
        case DiscardsRevoked():
            return tuple(replace(r, discard=False) for r in removals)
    return removals


SLICE = Slice[CleanupState](
    "removals",
    evolve,
    inputs={Remove: queue, Restored: restored},
    pending=pending,
    alarms=alarms,
    on_timer=on_timer,
    on_reply=on_reply,
    show=show.SHOW_REMOVALS,
)
