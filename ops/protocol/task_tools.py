"""The task tools, for a program that is no session."""

from __future__ import annotations

from typing import Annotated, Any

import msgspec

from moorage.events.model.base import Environment, Name, Shape
from moorage.events.model.settings import Settings
from moorage.ops.protocol.base import Method, Worktree


class ToolParams(Shape, frozen=True):
    """A task tool's call from outside, as if by a session that `create` made of these params.

    `call_id` has the form of an operation id, and makes a repeat safe.
    """

    call_id: Annotated[str, msgspec.Meta(pattern=r"^[0-9]{13}-[0-9a-f]{32}$")]
    tool: Name
    arguments: dict[str, Any]
    agent: Name
    worktree: Worktree
    settings: Settings = Settings()
    launch_env: Environment | None = None


class ToolResult(Shape, frozen=True):
    text: str
    failed: bool


CALL_TOOL = Method("tools.call", ToolParams, ToolResult)
