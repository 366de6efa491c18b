"""The state, events, inputs and effects of checkpoints."""

from __future__ import annotations

from moorage.events.model.base import Value
from moorage.events.model.checkpoints import Capture, Changes, Kept, Moment, Shelf
from moorage.events.model.effects import Effect, Result
from moorage.events.model.identity import Identity


class CaptureBegan(Value, frozen=True, tag="checkpoint.began"):
    moment: Moment


class CheckpointsKept(Value, frozen=True, tag="checkpoint.kept"):
    """Each names its own place in the log and that of the one before, so no state lists them."""

    kept: tuple[Kept, ...]
    position: int
    earlier: int | None


CheckpointEvent = CaptureBegan | CheckpointsKept


class Checkpoints(Value, frozen=True):
    """`previous` names the capture of the turn before, and `position` is that of its event.

    `changes` is how the latest capture differs from the `first`.
    """

    key: str = ""  # of its shelf: its first epoch
    next_turn: int = 0
    ended: tuple[Moment, ...] = ()  # only within a commit
    owed: tuple[Moment, ...] = ()
    previous: str | None = None
    position: int | None = None
    first: str | None = None
    changes: Changes | None = None

    @property
    def is_starting(self) -> bool:
        return bool(self.owed) and self.owed[0].turn == 0


class TakeCapture(Effect, frozen=True):
    """With `is_leaving`, a machine that is away is not waited for."""

    identity: Identity
    shelf: Shelf
    is_leaving: bool
    name: str
    previous: str | None
    first: str | None = None


class Captured(Result, frozen=True, tag="captured"):
    capture: Capture
