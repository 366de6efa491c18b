"""How long streamed text is gathered, which depends on how many agents stream."""

from __future__ import annotations

import itertools
import threading
from collections import Counter

from moorage.actors.keeper import Ticks

FEW, MANY = 3, 100
WIDENING = 5 / 3  # with many, so that a chunk is still shown within 2.5 windows
COUNTED_FOR_S = 0.5
# So many tick together. The next groups tick in between, so that no one waits for all the others.
GROUP_SIZE, PHASES = 20, (0, 4, 2, 6, 1, 5, 3, 7)


def windows_for(streaming: int) -> float:
    return 0 if streaming <= FEW else 1 if streaming <= MANY else WIDENING


class Pacing:
    """For all of a host's agents. Any thread may call `join` and `leave`."""

    def __init__(self, window_s: float) -> None:
        self.window_s = window_s
        self._groups: dict[Pace, int] = {}
        self._sizes = Counter[int]()
        self._joining = threading.Lock()
        self._heard: set[Pace] = set()
        self._heard_before = 0
        self._counted_until = 0.0

    def join(self) -> Pace:
        with self._joining:
            group = next(each for each in itertools.count() if self._sizes[each] < GROUP_SIZE)
            pace = Pace(self, PHASES[group % len(PHASES)] / len(PHASES))
            self._groups[pace] = group
            self._sizes[group] += 1
        return pace

    def leave(self, pace: Pace) -> None:
        with self._joining:
            self._sizes[self._groups.pop(pace)] -= 1

    def count_with(self, pace: Pace, now: float) -> int:
        """How many stream, now that this one has been heard. On the event loop."""
        if now >= self._counted_until:
            is_recent = now < self._counted_until + COUNTED_FOR_S
            self._heard_before, self._heard = len(self._heard) * is_recent, set()
            self._counted_until = now + COUNTED_FOR_S
        self._heard.add(pace)
        return max(len(self._heard), self._heard_before)


class Pace:
    """One agent's ticks. While it `is_prompt`, text that comes slowly does not wait for them."""

    def __init__(self, pacing: Pacing, phase: float) -> None:
        self._pacing = pacing
        self._phase = phase
        self._take(1)

    def _take(self, windows: float) -> None:
        self._windows, self.is_prompt = windows, windows == 0
        every_s = self._pacing.window_s * (windows or 1)
        self.ticks = Ticks(every_s, self._phase * every_s)

    def changes(self, text_at: float | None) -> bool:
        """It is prompt only amid text, since the host may be crowded when the next begins."""
        windows = self._windows or 1
        if text_at is not None:
            windows = windows_for(self._pacing.count_with(self, text_at))
        if has_changed := windows != self._windows:
            self._take(windows)
        return has_changed

    @property
    def for_keeper(self) -> bytes:
        every_s = 0 if self.is_prompt else self.ticks.every_s
        return b"pace %d %d" % (every_s * 1e6, self.ticks.shift_s * 1e6)
