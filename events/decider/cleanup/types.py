"""The state, events, inputs and effects of deleting, in a session and in the host's cleanup."""

from __future__ import annotations

from typing import Literal

from moorage.events.model.base import Value
from moorage.events.model.checkpoints import Shelf
from moorage.events.model.effects import Effect, Result
from moorage.events.model.operation import Once
from moorage.events.model.places import Clone, Worktree
from moorage.events.model.settings import Sandbox

CLEANUP_ADDRESS = "cleanup:host"

ErasureStep = Literal["reviewers", "files", "done"]


class ErasureStepped(Value, frozen=True, tag="session.erasure_stepped"):
    step: ErasureStep


class Erasure(Value, frozen=True):
    step: ErasureStep
    at: int


class Files(Value, frozen=True):
    """It outlasts its session's erasure, so it has no setting but the sandbox, and no URL."""

    node: str | None
    sandbox: Sandbox
    worktree: Worktree | None
    clone: Clone | None
    shelf: Shelf | None = None


class Remove(Once, frozen=True, tag="remove"):
    session_id: str
    files: Files
    discard: bool


class RemoveFiles(Effect, frozen=True):
    """Unless another session works in them or, without `discard`, they hold unsaved work."""

    files: Files
    discard: bool


class FilesRemoved(Result, frozen=True, tag="files_removed"):
    """`trouble` says why they could not be dealt with now."""

    trouble: str | None = None


class Removal(Value, frozen=True):
    id: str
    session_id: str
    files: Files
    discard: bool
    asked_at: int
    tries: int = 0
    again_at: int | None = None


class RemovalQueued(Value, frozen=True, tag="removal.queued"):
    removal: Removal


class RemovalPostponed(Value, frozen=True, tag="removal.postponed"):
    removal_id: str
    trouble: str
    until: int


class RemovalDue(Value, frozen=True, tag="removal.due"):
    removal_id: str


class RemovalEnded(Value, frozen=True, tag="removal.ended"):
    """With `trouble`, it is given up."""

    removal_id: str
    trouble: str | None = None


class DiscardsRevoked(Value, frozen=True, tag="removal.discards_revoked"):
    pass


RemovalEvent = RemovalQueued | RemovalPostponed | RemovalDue | RemovalEnded | DiscardsRevoked
