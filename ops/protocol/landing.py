"""Landing a session's work."""

from __future__ import annotations

from moorage.events.model.goal import CheckCommand
from moorage.events.model.landing import BranchName, Landing, Way
from moorage.ops.protocol.base import MutationParams, MutationResult, session_method


class LandParams(MutationParams, frozen=True):
    """What is left out is as it was planned. The result is the landing as it has begun."""

    how: Way | None = None
    into: BranchName | None = None
    check: CheckCommand | None = None
    squash: bool | None = None


LAND = session_method("land", LandParams, MutationResult[Landing])
