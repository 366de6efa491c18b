"""The state, events, inputs and effects of landing, in a session and in a branch's line."""

from __future__ import annotations

from typing import Literal

from moorage.events.model.base import Value
from moorage.events.model.checkpoints import Changes
from moorage.events.model.effects import Effect, Result
from moorage.events.model.identity import Identity
from moorage.events.model.landing import Landing, LandingPlan, LandingState, Way
from moorage.events.model.operation import Once
from moorage.events.model.places import Worktree

Step = Literal["prepare", "join", "merge", "make", "setup", "check", "advance", "leave", "clear"]


class Land(Once, frozen=True, tag="land"):
    """What it leaves open is as it was planned. If it `is_approved`, protected paths may change.

    One that `is_parents` lands in the repository that the session works in, and is never held.
    """

    how: Way | None = None
    into: str | None = None
    check: str | None = None
    squash: bool | None = None
    is_approved: bool = False
    is_parents: bool = False


class Ending(Value, frozen=True):
    """How a try ends. `advice` is for the agent. `broken` is a target that fails its check."""

    state: LandingState
    reason: str | None = None
    commit: str | None = None
    url: str | None = None
    check_passed: bool | None = None
    advice: str | None = None
    broken: str | None = None


class Course(Value, frozen=True):
    """All that a try goes by. `scratch` is where `work` is tested, and has no `start` yet."""

    work: str
    into: str
    scratch: Worktree
    is_on_host: bool = True
    check: str | None = None
    setup: str | None = None
    protected: tuple[str, ...] = ()
    setup_timeout_s: float = 1800
    check_timeout_s: float = 1800


class Merge(Value, frozen=True):
    """`commit` brings the work onto `target`, which is where the branch was."""

    target: str
    commit: str
    deleted_tests: tuple[str, ...] = ()
    changes: Changes | None = None


class PrepareLanding(Effect, frozen=True):
    identity: Identity
    plan: LandingPlan
    title: str
    in_place: bool


class MergeWork(Effect, frozen=True):
    """`home` stands for the machine that has the branch. `broken` need not be tested again."""

    identity: Identity
    home: Identity
    course: Course
    title: str
    squash: bool
    is_approved: bool
    broken: str | None


class MakeScratch(Effect, frozen=True):
    home: Identity


class ClearScratch(Effect, frozen=True):
    home: Identity


class Advance(Effect, frozen=True):
    home: Identity
    into: str
    merge: Merge


class StepTaken(Result, frozen=True, tag="landing_step_taken"):
    """With no `ending`, the try goes on. `most_attempts` is the host's `land_attempts`."""

    ending: Ending | None = None
    course: Course | None = None
    merge: Merge | None = None
    most_attempts: int = 3


LandingEffect = PrepareLanding | MergeWork | MakeScratch | ClearScratch | Advance


class LandingPlanned(Value, frozen=True, tag="landing.planned"):
    plan: LandingPlan


class LandingAsked(Value, frozen=True, tag="landing.asked"):
    plan: LandingPlan
    is_approved: bool = False
    is_parents: bool = False


class LandingBegan(Value, frozen=True, tag="landing.began"):
    id: str


class LandingStepped(Value, frozen=True, tag="landing.stepped"):
    """It has what the last step found. After a `failure`, the untouched target is tested."""

    step: Step
    course: Course | None = None
    merge: Merge | None = None
    failure: Ending | None = None
    ending: Ending | None = None
    most_attempts: int | None = None


class LandingRestarted(Value, frozen=True, tag="landing.restarted"):
    """It keeps its place in the line, and merges again."""

    why: Literal["moved", "lost", "stopped"]


class LandingEnded(Value, frozen=True, tag="landing.ended"):
    """Of a try. A pull request that is open can end again."""

    landing: Landing
    broken: str | None = None
    is_called_off: bool = False


class LandingDue(Value, frozen=True, tag="landing.due"):
    """It is tried again as soon as the session is done. `afresh` gives it all its attempts."""

    afresh: bool = False


class LandingReset(Value, frozen=True, tag="landing.reset"):
    """The session has more to do, so only the plan that it was made with is left."""


LandingEvent = (
    LandingPlanned
    | LandingAsked
    | LandingBegan
    | LandingStepped
    | LandingRestarted
    | LandingEnded
    | LandingDue
    | LandingReset
)


class Try(Value, frozen=True):
    """One go at landing. Once it has an `ending`, it only tidies up."""

    id: str
    since: int
    step: Step = "prepare"
    steps: int = 0
    course: Course | None = None
    merge: Merge | None = None
    failure: Ending | None = None
    ending: Ending | None = None
    most_attempts: int = 3
    losses: int = 0


class Lander(Value, frozen=True):
    """`plan` is the one in force: that which was `asked` for, or else the `standing` one."""

    standing: LandingPlan | None = None
    asked: LandingAsked | None = None
    shown: Landing | None = None
    current: Try | None = None
    ended_at: int = 0
    is_due: bool = False
    is_called_off: bool = False
    held_for: str | None = None
    broken: str | None = None
    broken_at: int = 0
    landed: Landing | None = None  # the latest that did

    @property
    def plan(self) -> LandingPlan | None:
        return self.asked.plan if self.asked else self.standing


class JoinLine(Once, frozen=True, tag="join_line"):
    """It is answered once it is that session's turn."""

    session_id: str


class LeaveLine(Once, frozen=True, tag="leave_line"):
    session_id: str


class LineJoined(Value, frozen=True, tag="line.joined"):
    session_id: str
    operation_id: str


class LineLeft(Value, frozen=True, tag="line.left"):
    session_id: str


LineEvent = LineJoined | LineLeft
