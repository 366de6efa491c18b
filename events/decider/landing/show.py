"""How landing is told."""

from __future__ import annotations

from moorage.events.decider.landing.types import LandingEvent
from moorage.events.model.show import Show, Story, Told


def words(event: LandingEvent, story: Story) -> Told:
    return Told("person", "landing", f"has its work landed by {event.plan.how} once it is done")


SHOW = Show(LandingEvent, words)
