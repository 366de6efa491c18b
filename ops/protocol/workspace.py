"""A session's files."""

from __future__ import annotations

from typing import Literal

from moorage.events.model.base import AbsolutePath, Nothing, Shape
from moorage.ops.protocol.base import MutationParams, MutationResult, SessionParams, session_method


class Diff(Shape, frozen=True):
    """`source` is "journal" outside a repository, where only the agent's own edits are known."""

    diff: str
    source: Literal["git", "journal"]
    truncated: bool


class MoveParams(MutationParams, frozen=True):
    """`cwd` is on the session's own machine."""

    cwd: AbsolutePath


MOVE = session_method("move", MoveParams, MutationResult[Nothing])
DIFF = session_method("diff", SessionParams, Diff)
