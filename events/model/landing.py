"""How a session's work is to reach a branch, and how far it has come."""

from __future__ import annotations

from typing import Annotated, Literal

import msgspec

from moorage.events.model.base import Shape
from moorage.events.model.checkpoints import Changes
from moorage.events.model.goal import CheckCommand

BranchName = Annotated[str, msgspec.Meta(min_length=1, max_length=256, pattern=r"^[^\x00]*$")]
Way = Literal["merge", "pr"]

# Of a landed commit: whose work it is, and the commit that had that work.
SESSION_TRAILER, WORK_TRAILER = "Moorage-Session", "Moorage-Work"


class LandingPlan(Shape, frozen=True):
    """With no `into`, it is the branch that the work started from. With no `check`, it is the
    goal's, or else the project's. `closes` is the issue that a pull request resolves."""

    how: Way = "merge"
    into: BranchName | None = None
    check: CheckCommand | None = None
    squash: bool = False
    closes: int | None = None


LandingState = Literal[
    "planned",  # once its goal is complete
    "working",  # in line, or being merged, checked or pushed
    "held",  # by something that is no fault of the work; it goes on by itself once that is mended
    "sentBack",  # to its agent
    "open",  # as a pull request
    "landed",
    "unchanged",  # there was nothing to land
    "needsPerson",
]


class Landing(Shape, frozen=True):
    """`reason` is one line. `check` is the command that the result was tried with, if any.

    `attempts` counts the times that it was sent back, and `holds` those in a row that it was held.
    """

    state: LandingState
    how: Way = "merge"
    into: str | None = None
    reason: str | None = None
    commit: str | None = None
    url: str | None = None
    attempts: int = 0
    check: str | None = None
    check_passed: bool | None = None
    deleted_tests: tuple[str, ...] = ()
    changes: Changes | None = None  # of the merge, against the target
    holds: int = 0
