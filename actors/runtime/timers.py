"""A session's timers, on the monotonic clock so that steps of the wall clock do not move them."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence

from moorage.actors.runtime.writer import PROBE_INTERVAL_S
from moorage.actors.tuning import Tuning
from moorage.events.model.effects import Timer

# These wait for an agent, which cannot be heard or served while the store cannot be written.
DEADLINES = ("launch", "request", "cancel", "compact", "review", "recovery")


class Timers:
    def __init__(self, tuning: Tuning, store_failed_at: Callable[[], float]) -> None:
        self._tuning = tuning
        self._store_failed_at = store_failed_at
        self._running: dict[str, tuple[Timer, float]] = {}

    def keep(self, owed: Sequence[Timer], now_ms: int) -> None:
        """Starts those that are new, and drops those that are no longer owed."""
        self._running = {
            timer.id: self._running.get(timer.id)
            or (timer, time.monotonic() + self._tuning.delay_s(timer, now_ms))
            for timer in owed
        }

    def _due_at(self, timer: Timer, planned: float) -> float:
        """A deadline starts afresh when an outage of the store ends."""
        if timer.kind not in DEADLINES:
            return planned
        whole_s = self._tuning.delay_s(timer, timer.since_ms or 0)
        return max(planned, self._store_failed_at() + max(whole_s, 2 * PROBE_INTERVAL_S))

    def delays_s(self) -> list[float]:
        return [self._due_at(*each) - time.monotonic() for each in self._running.values()]

    def due(self) -> list[str]:
        now = time.monotonic()
        due = [name for name, each in self._running.items() if self._due_at(*each) <= now]
        for name in due:
            del self._running[name]
        return due
