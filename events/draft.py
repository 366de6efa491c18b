"""A decision in the making."""

from __future__ import annotations

from collections.abc import Callable

from moorage.events.decider.schema import Event, State


class Draft:
    """Collects the events of one commit, so that each rule sees the effect of those before it.

    It never outlives a call of `decide`, which therefore stays pure.
    """

    def __init__(
        self, state: State, now_ms: int, evolve: Callable[[State, Event, int], State]
    ) -> None:
        self.state = state
        self.now_ms = now_ms
        self.events: list[Event] = []
        self._evolve = evolve

    def emit(self, event: Event) -> None:
        self.events.append(event)
        self.state = self._evolve(self.state, event, self.now_ms)

    def new_id(self, kind: str) -> str:
        """An id for the next event, made from its place in the log so that a replay repeats it."""
        return f"host:{kind}-{self.state.position + 1}-{len(self.events)}"
