"""The latest turn, and cancelling it."""

from __future__ import annotations

from moorage.events.model.base import Shape
from moorage.events.model.items import Turn
from moorage.events.model.results import Cancelled
from moorage.ops.protocol.base import (
    MutationParams,
    MutationResult,
    Reference,
    SessionParams,
    session_method,
)


class CancelParams(MutationParams, frozen=True):
    """With `subagents`, those that are at work are stopped even if the turn has ended."""

    turn_id: Reference
    subagents: bool = False


class LatestTurn(Shape, frozen=True):
    """`failure` is the first since the session was last idle: of a turn, or to take a message."""

    turn: Turn | None
    failure: str | None = None


CANCEL = session_method("cancel", CancelParams, MutationResult[Cancelled])
TURN = session_method("turn", SessionParams, LatestTurn)
