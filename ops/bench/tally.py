"""Checking the chunks of one turn for loss and order, and timing them."""

from __future__ import annotations

import math
from collections.abc import Sequence

from moorage.ops.bench.agent import CHUNK_CHARS


class Tally:
    def __init__(self, count: int) -> None:
        self.delays_ms: list[float] = []
        self._count = count
        self._next = 0
        self._skipped = 0
        self._misplaced = 0
        self._rest = ""

    def add(self, text: str, now_ns: int) -> None:
        *chunks, self._rest = (self._rest + text).split(";")
        for chunk in chunks:
            number, _, stamp = chunk.partition(" ")
            is_whole = len(chunk) == CHUNK_CHARS - 1 and (number + stamp).isdigit()
            if not is_whole or not self._next <= int(number) < self._count:
                self._misplaced += 1
                continue
            self._skipped += int(number) - self._next
            self._next = int(number) + 1
            self.delays_ms.append((now_ns - int(stamp)) / 1e6)

    @property
    def faults(self) -> int:
        """Chunks that were lost, doubled, garbled or out of order."""
        return self._skipped + self._count - self._next + self._misplaced + bool(self._rest)


def percentile(values: Sequence[float], percent: float) -> float:
    return sorted(values)[math.ceil(len(values) * percent / 100) - 1] if values else math.nan
