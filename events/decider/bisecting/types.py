"""The state, events, inputs and effects of a bisection."""

from __future__ import annotations

from typing import Literal

from moorage.events.model.base import Value
from moorage.events.model.checkpoints import Shelf, Trial
from moorage.events.model.effects import Effect, Result
from moorage.events.model.identity import Identity
from moorage.events.model.operation import Once

Step = Literal["making", "setup", "laying", "testing", "removing", "done"]


class Plan(Value, frozen=True):
    """`scratch` is the session as it would be in the worktree. `names` are by turn, in order."""

    command: str
    scratch: Identity
    names: tuple[tuple[int, str], ...]
    setup: str | None = None
    setup_timeout_s: float | None = None
    timeout_s: float | None = None


class Bisect(Once, frozen=True, tag="bisect"):
    plan: Plan


class StopBisecting(Value, frozen=True, tag="stop_bisecting"):
    client_id: str


class BisectionBegan(Value, frozen=True, tag="bisect.began"):
    bisection_id: str
    plan: Plan


class BisectionStepped(Value, frozen=True, tag="bisect.stepped"):
    """`turn` is the one that is being tried. With `error`, it ends with no answer."""

    step: Step
    turn: int | None = None
    error: str | None = None


class TurnTried(Value, frozen=True, tag="bisect.tried"):
    trial: Trial


class BisectionStopped(Value, frozen=True, tag="bisect.stopped"):
    """A step that is writing files is let finish first."""


BisectEvent = BisectionBegan | BisectionStepped | TurnTried | BisectionStopped


class Search(Value, frozen=True):
    """The latest bisection, which stays until the next one begins."""

    id: str
    plan: Plan
    step: Step = "making"
    since: int = 0
    steps: int = 0
    turn: int | None = None
    trials: tuple[Trial, ...] = ()
    error: str | None = None
    is_stopping: bool = False


class WorkOnScratch(Effect, frozen=True):
    """Makes the worktree with the files of `name`, lays those over it, or removes it."""

    identity: Identity
    shelf: Shelf
    is_leaving: bool
    step: Step
    name: str


class ScratchReady(Result, frozen=True, tag="scratch_ready"):
    error: str | None = None
