"""How plan mode is shown."""

from __future__ import annotations

from moorage.events.decider.planning.types import PlanEvent, PlanningBegan, PlanningEnded
from moorage.events.model.show import Show, Story, Told


def words(event: PlanEvent, story: Story) -> Told:
    if isinstance(event, PlanningBegan):
        return Told("person", "session", "asks for a plan before any change")
    return Told("host", "session", "ends plan mode" if isinstance(event, PlanningEnded) else None)


SHOW = Show(PlanEvent, words)
