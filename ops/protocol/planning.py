"""Plan mode."""

from __future__ import annotations

from moorage.events.model.base import Environment
from moorage.events.model.settings import Configured
from moorage.ops.protocol.base import MutationParams, MutationResult, session_method


class SetPlanningParams(MutationParams, frozen=True):
    planning: bool
    launch_env: Environment | None = None


SET_PLANNING = session_method("setPlanning", SetPlanningParams, MutationResult[Configured])
