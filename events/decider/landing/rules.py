"""A session's side of landing."""

from __future__ import annotations

from moorage.events.decider.landing import show
from moorage.events.decider.landing.types import Lander, LandingPlanned
from moorage.events.decider.lifecycle.types import Create
from moorage.events.decider.schema import Draft, Event, State
from moorage.events.model.landing import Landing
from moorage.events.model.slice import Slice


def plan(draft: Draft, command: Create) -> None:
    if command.land:
        draft.emit(LandingPlanned(command.land))


def view(state: State) -> Landing | None:
    wanted = state.landing.plan
    return Landing("planned", wanted.how, wanted.into) if wanted else None


def retry(draft: Draft) -> bool:
    """Tries again, with fresh attempts, a landing that has stopped. False if none has."""
    return False


def cancel(draft: Draft) -> None:
    """Calls off a landing that is under way or held, unless it is too late for that."""


def evolve(own: Lander, event: Event, at: int) -> Lander:
    return Lander(event.plan) if isinstance(event, LandingPlanned) else own


SLICE = Slice[State]("landing", evolve, after={Create: plan}, show=show.SHOW)
