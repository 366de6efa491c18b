"""Work for the event loop from other threads. Waking it is dear, so one wake-up serves all."""

from __future__ import annotations

import asyncio
import functools
from collections import deque
from collections.abc import Callable
from contextlib import suppress


class LoopMail:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._waiting: deque[Callable[[], object]] = deque()
        self._is_announced = False

    def post(self, work: Callable[[], object]) -> None:
        self._waiting.append(work)
        if not self._is_announced:
            self._is_announced = True
            with suppress(RuntimeError):  # the loop has closed
                self._loop.call_soon_threadsafe(self._deliver)

    def _deliver(self) -> None:
        self._is_announced = False
        for _ in range(len(self._waiting)):
            try:
                self._waiting.popleft()()
            except Exception as error:
                self._loop.call_exception_handler({"message": "Mail failed", "exception": error})


mail_of = functools.lru_cache(maxsize=1)(LoopMail)
