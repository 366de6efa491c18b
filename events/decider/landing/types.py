"""The state, events, inputs and effects of landing."""

from __future__ import annotations

from moorage.events.model.base import Value
from moorage.events.model.landing import LandingPlan


class LandingPlanned(Value, frozen=True, tag="landing.planned"):
    plan: LandingPlan


LandingEvent = LandingPlanned


class Lander(Value, frozen=True):
    plan: LandingPlan | None = None
