"""A session's files."""

from __future__ import annotations

from typing import Literal

from moorage.events.model.base import AbsolutePath, Nothing, Shape
from moorage.events.model.checkpoints import FileChange, Missing
from moorage.ops.protocol.base import (
    Counter,
    MutationParams,
    MutationResult,
    SessionParams,
    session_method,
)


class CompareParams(SessionParams, frozen=True):
    """In place of `diff`, "exact" asks for `patch`, and "stat" for `files`."""

    turn: Counter | None = None
    form: Literal["text", "exact", "stat"] = "text"


class Diff(Shape, frozen=True):
    """`source` is "journal" outside a repository, where only the agent's own edits are known.

    `diff` is for reading. `patch` has the bytes that `git apply` takes, with binary files.
    """

    diff: str
    source: Literal["git", "journal"]
    truncated: bool
    patch: bytes = b""
    files: tuple[FileChange, ...] = ()
    missing: tuple[Missing, ...] = ()


class MoveParams(MutationParams, frozen=True):
    """`cwd` is on the session's own machine."""

    cwd: AbsolutePath


MOVE = session_method("move", MoveParams, MutationResult[Nothing])
DIFF = session_method("diff", SessionParams, Diff)
COMPARE = session_method("compare", CompareParams, Diff)
