"""The state, events and inputs of goals."""

from __future__ import annotations

from typing import Literal

from moorage.events.model.base import Value
from moorage.events.model.effects import Effect, Result, Timer
from moorage.events.model.goal import Goal, GoalChange
from moorage.events.model.observations import Limit
from moorage.events.model.operation import Once


class ChangeGoal(Once, frozen=True, tag="change_goal"):
    change: GoalChange


class Checked(Value, frozen=True, tag="checked"):
    """What the logs of format 1 have in place of `Ran`."""

    check_id: str
    exit_code: int | None
    output: str


class GoalChanged(Value, frozen=True, tag="goal.changed"):
    """With no `item_id`, nothing changed but that a client has had the last word."""

    item_id: str | None
    goal: Goal | None
    by: Literal["client", "agent", "host", "recovery"]


class GoalClockSet(Value, frozen=True, tag="goal.clock_set"):
    """No host is known to have run since `until`."""

    until: int


class GoalRetryDue(Value, frozen=True, tag="goal.retry_due"):
    pass


class GoalRetryTimed(Value, frozen=True, tag="goal.retry_timed"):
    at: int


class TimeRetry(Effect, frozen=True):
    """When a timer fires depends on the host's settings, which no rule can read."""

    timer: Timer


class RetryTimeRead(Result, frozen=True, tag="retry_time_read"):
    """`clock` is `at` in the host's time zone."""

    at: int
    clock: str


class GoalAnswerHeld(Value, frozen=True, tag="goal.answer_held"):
    """A change is answered once it is known what became of the continuation under way."""

    operation_id: str
    change: str


class CheckBegan(Value, frozen=True, tag="goal.check_began"):
    """With no `call_key`, it is to see whether a goal that is complete has stayed so."""

    check_id: str
    call_key: str


class CheckEnded(Value, frozen=True, tag="goal.check_ended"):
    """`untold` is its failure, if the agent no longer waits to hear of it.

    One that failed has an item in the journal, with its `output`.
    """

    exit_code: int | None
    untold: str | None = None
    item_id: str | None = None
    output: str = ""


GoalEvent = (
    GoalChanged
    | GoalClockSet
    | GoalRetryDue
    | GoalRetryTimed
    | GoalAnswerHeld
    | CheckBegan
    | CheckEnded
)


class Check(Value, frozen=True):
    """A hold on the session ends its run, and it then has another once the hold is lifted."""

    id: str
    call_key: str
    began_at: int
    reruns: int = 0

    @property
    def run_id(self) -> str:
        return f"{self.id}-{self.reruns}" if self.reruns else self.id


class Setback(Value, frozen=True):
    """How the goal's last turn went wrong."""

    reason: str
    at: int
    limit: Limit | None = None
    retries_at: int | None = None


class TrackedGoal(Value, frozen=True):
    """A goal, whose time has been counted up to `counted_at`.

    `allowance` is what was left, as it began, of the budget that a person last set.
    """

    goal: Goal
    counted_at: int
    active_ms: int = 0
    charging: bool = False
    owes_wrap_up: bool = False
    setback: Setback | None = None
    check: Check | None = None
    untold: str | None = None
    continuing: bool = False  # the open turn is a continuation
    idle_turns: int = 0
    calls: tuple[str, ...] = ()  # digests of the open turn's, each with its result
    earlier_calls: tuple[str, ...] = ()
    succeeded: bool = False
    allowance: int | None = None
    faults: int = 0  # passing ones in a row
    has_subagents: bool = False
    is_unchecked: bool = False  # something may have changed since its check began
    check_failure: str | None = None  # in one line, if its check failed when it last ran


class Goals(Value, frozen=True):
    current: TrackedGoal | None = None
    held: tuple[tuple[str, str], ...] = ()  # operations that await their answer, with their kind

    @property
    def goal(self) -> Goal | None:
        return self.current.goal if self.current else None

    @property
    def is_active(self) -> bool:
        return self.current is not None and self.current.goal.status == "active"

    @property
    def retries_at(self) -> int | None:
        setback = self.current.setback if self.current and self.is_active else None
        return setback.retries_at if setback else None
