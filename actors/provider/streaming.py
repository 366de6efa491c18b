"""Streamed text of all sessions, taken from pipe to disk on one thread and in one transaction.

The usual way, through a provider, a session and the writer, wakes a thread six times, which costs
far more than the work. So this actor borrows the first two while they are idle, and runs their own
code. Whatever is more than appended text goes the usual way.
"""

from __future__ import annotations

import asyncio
import inspect
from collections import deque
from collections.abc import Generator
from contextlib import suppress

from moorage.actors.provider.pacing import Pacing
from moorage.actors.runtime.actor import Actor
from moorage.actors.runtime.writer import Writer, Written
from moorage.storage.log import Change

# Yields at most one change, and is sent what came of it. It raises nothing.
TextWrite = Generator[Change, Written | Exception]

GATHER_WINDOWS = 1 / 20  # keepers speak at the same tick, but not in the same instant


class StreamingActor(Actor[None]):
    restarts = True

    def __init__(self, loop: asyncio.AbstractEventLoop, writer: Writer, window_s: float) -> None:
        super().__init__()
        self._loop = loop
        self._writer = writer
        self._gather_s = window_s * GATHER_WINDOWS
        self._gathered: list[TextWrite] = []
        self._due: deque[TextWrite] = deque()
        self._begun: list[TextWrite] = []
        self.pacing = Pacing(window_s)

    def submit(self, write: TextWrite, *, at_once: bool) -> None:
        """On the event loop."""
        self._gathered.append(write)
        if at_once or not self._gather_s:
            self._send_off()
        elif len(self._gathered) == 1:
            self._loop.call_later(self._gather_s, self._send_off)

    def _send_off(self) -> None:
        self._due.extend(self._gathered)
        self._gathered.clear()
        self.ref.tell(None)

    def on_launch(self) -> None:
        """After a failure, the sessions that it had borrowed are given back and restarted."""
        for write in self._begun:
            with suppress(StopIteration):
                if inspect.getgeneratorstate(write) == inspect.GEN_CREATED:
                    next(write)
                write.send(RuntimeError("the streaming actor failed"))
        self._begun = []

    def handle(self, message: None) -> None:
        """All that is due, so that a host which has fallen behind syncs less often."""
        writes = self._begun = [self._due.popleft() for _ in range(len(self._due))]
        changes = {write: change for write in writes if (change := next(write, None))}
        try:
            results = self._writer.commit_all(changes.values())
        except Exception as error:  # each session then meets it by itself, and is restarted
            results = [error] * len(changes)
        for write, written in zip(changes, results, strict=True):
            with suppress(StopIteration):
                write.send(written)
