"""A session's timers, on the monotonic clock so that steps of the wall clock do not move them."""

from __future__ import annotations

import time
from collections.abc import Sequence

from moorage.actors.tuning import Tuning
from moorage.events.effects import Timer


class Timers:
    def __init__(self, tuning: Tuning) -> None:
        self._tuning = tuning
        self._deadlines: dict[str, float] = {}

    def keep(self, owed: Sequence[Timer], now_ms: int) -> None:
        """Starts those that are new, and drops those that are no longer owed."""
        self._deadlines = {
            timer.id: self._deadlines.get(timer.id)
            or time.monotonic() + self._tuning.delay_s(timer, now_ms)
            for timer in owed
        }

    def delays_s(self) -> list[float]:
        return [deadline - time.monotonic() for deadline in self._deadlines.values()]

    def due(self) -> list[str]:
        due = [name for name, deadline in self._deadlines.items() if deadline <= time.monotonic()]
        for name in due:
            del self._deadlines[name]
        return due
