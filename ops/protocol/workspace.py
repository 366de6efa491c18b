"""A session's files."""

from __future__ import annotations

from typing import Literal

from moorage.events.model.base import Shape
from moorage.ops.protocol.base import SessionParams, session_method


class Diff(Shape, frozen=True):
    """`source` is "journal" outside a repository, where only the agent's own edits are known."""

    diff: str
    source: Literal["git", "journal"]
    truncated: bool


DIFF = session_method("diff", SessionParams, Diff)
