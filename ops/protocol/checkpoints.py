"""A session's files after each turn."""

from __future__ import annotations

from moorage.events.model.base import Environment, Shape
from moorage.events.model.checkpoints import Missing, Rewound
from moorage.ops.protocol.base import (
    Counter,
    MutationParams,
    MutationResult,
    SessionId,
    SessionParams,
    session_method,
)


class Checkpoint(Shape, frozen=True, omit_defaults=False):
    """The counts are of what its turn changed, and None if this one or the one before is missing.

    `missing` has the first of `missing_count`. `prompt` is the start of what began the turn.
    """

    turn: int
    at: int
    files: int | None
    insertions: int | None
    deletions: int | None
    missing: tuple[Missing, ...]
    missing_count: int
    head: str | None
    turn_id: str | None
    prompt: str | None
    rewound_to: int | None


class CheckpointList(Shape, frozen=True):
    checkpoints: tuple[Checkpoint, ...]


class RewindParams(MutationParams, frozen=True):
    """The envelope names the new session."""

    source_session_id: SessionId
    to: Counter
    launch_env: Environment | None = None


class RewindInPlaceParams(MutationParams, frozen=True):
    to: Counter


CHECKPOINTS = session_method("checkpoints", SessionParams, CheckpointList)
REWIND = session_method("rewind", RewindParams, MutationResult[Rewound])
REWIND_IN_PLACE = session_method("rewindInPlace", RewindInPlaceParams, MutationResult[Rewound])
