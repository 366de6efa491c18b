"""A session's files after each turn."""

from __future__ import annotations

from typing import Annotated

import msgspec

from moorage.events.model.base import Environment, Nothing, Shape
from moorage.events.model.checkpoints import Bisection, Missing, Rewound
from moorage.events.model.projects import ShellCommand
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


class BisectParams(MutationParams, frozen=True):
    """`timeout_seconds` is for each run of the command. By default it is that of a goal's check."""

    command: ShellCommand
    timeout_seconds: Annotated[float, msgspec.Meta(gt=0, le=86_400)] | None = None
    launch_env: Environment | None = None


class LatestBisection(Shape, frozen=True):
    bisection: Bisection | None


CHECKPOINTS = session_method("checkpoints", SessionParams, CheckpointList)
REWIND = session_method("rewind", RewindParams, MutationResult[Rewound])
REWIND_IN_PLACE = session_method("rewindInPlace", RewindInPlaceParams, MutationResult[Rewound])
BISECT = session_method("bisect", BisectParams, MutationResult[Bisection])
BISECTION = session_method("bisection", SessionParams, LatestBisection)
STOP_BISECTING = session_method("stopBisecting", SessionParams, Nothing)
