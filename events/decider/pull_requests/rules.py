"""A session's pull request."""

from __future__ import annotations

from moorage.events.decider.pull_requests import show
from moorage.events.decider.pull_requests.types import Pull, PullOpened
from moorage.events.decider.schema import Event, State
from moorage.events.model.slice import Slice


def evolve(own: Pull, event: Event, at: int) -> Pull:
    return Pull(event.url) if isinstance(event, PullOpened) else own


SLICE = Slice[State]("pull", evolve, show=show.SHOW)
