"""The events and effects of a session's workspace."""

from __future__ import annotations

from moorage.events.model.base import Value
from moorage.events.model.effects import Effect
from moorage.events.model.identity import Identity
from moorage.events.model.operation import Once
from moorage.events.model.places import Delay, Workplace


class AgentPlaced(Value, frozen=True, tag="child.placed"):
    workplace: Workplace


class WorktreeMade(Value, frozen=True, tag="workspace.worktree_made"):
    pass


class Move(Once, frozen=True, tag="move"):
    workplace: Workplace


class SessionMoved(Value, frozen=True, tag="workspace.moved"):
    workplace: Workplace


WorkspaceEvent = AgentPlaced | WorktreeMade | SessionMoved


class PrepareWorkspace(Effect, frozen=True):
    """Place the session or, once it is placed, make its worktree. With `stopping`, give that up.

    It is answered with observations of `fence`. `delay` is the one that is on record.
    """

    identity: Identity
    fence: int
    delay: Delay | None
    stopping: bool
