"""A session's goal."""

from __future__ import annotations

from moorage.events.model.base import Environment, Shape
from moorage.events.model.goal import Goal, GoalChange, GoalResult
from moorage.ops.protocol.base import MutationParams, MutationResult, SessionParams, session_method


class GoalParams(MutationParams, frozen=True):
    change: GoalChange
    launch_env: Environment | None = None


class CurrentGoal(Shape, frozen=True):
    goal: Goal | None


THREAD_GOAL = session_method("threadGoal", GoalParams, MutationResult[GoalResult])
GOAL = session_method("goal", SessionParams, CurrentGoal)
