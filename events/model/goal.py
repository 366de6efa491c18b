"""A goal, and the changes that a client can make to it."""

from __future__ import annotations

from typing import Annotated, Literal

import msgspec
from msgspec import UNSET, UnsetType

from moorage.events.model.base import Shape

GoalStatus = Literal["active", "paused", "blocked", "usageLimited", "budgetLimited", "complete"]


class Goal(Shape, frozen=True):
    """`check` must exit 0 for it to be complete. `reason` says why the host stopped it."""

    session_id: str
    objective: str
    status: GoalStatus
    token_budget: int | None
    tokens_used: int
    time_used_seconds: int
    created_at: int
    updated_at: int
    check: str | None = None
    reason: str | None = None
    resumes_at: int | None = None

    @property
    def remaining_tokens(self) -> int | None:
        return None if self.token_budget is None else max(0, self.token_budget - self.tokens_used)


MAX_OBJECTIVE_CHARS = 4000
Budget = Annotated[int, msgspec.Meta(ge=1, le=2**53)]
CheckCommand = Annotated[str, msgspec.Meta(max_length=4096, pattern=r"^\s*[^\s\x00][^\x00]*$")]


def check_objective(objective: str) -> None:
    if not 0 < len(objective.strip()) <= MAX_OBJECTIVE_CHARS:
        raise ValueError(f"an objective must have 1 to {MAX_OBJECTIVE_CHARS:,} characters")


class SetGoal(Shape, frozen=True, tag_field="kind", tag="set"):
    objective: str
    token_budget: Budget | UnsetType | None = UNSET
    check: CheckCommand | UnsetType | None = UNSET

    def __post_init__(self) -> None:
        check_objective(self.objective)


class SetGoalStatus(Shape, frozen=True, tag_field="kind", tag="status"):
    status: Literal["active", "paused"]


class SetGoalBudget(Shape, frozen=True, tag_field="kind", tag="budget"):
    token_budget: Budget | None


class ClearGoal(Shape, frozen=True, tag_field="kind", tag="clear"):
    pass


GoalChange = SetGoal | SetGoalStatus | SetGoalBudget | ClearGoal


class GoalResult(Shape, frozen=True):
    change: str
    goal: Goal | None
