"""What has become of a session's work."""

from __future__ import annotations

from moorage.events.decider.schema import State
from moorage.events.model.tasks import Standing
from moorage.events.projections.summary import is_busy


def standing(state: State) -> Standing:
    return Standing("running") if is_busy(state) else Standing("ready", is_done=True)
