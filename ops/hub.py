"""Tells the gateway's waiters that a session has committed. They read what they need themselves."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

from moorage.actors.runtime.mail import mail_of
from moorage.events.decider.agent_process.types import AgentUnproved
from moorage.events.decider.guardian.types import ReviewEnded
from moorage.events.decider.lifecycle.types import HoldSet, SessionErased
from moorage.events.decider.schema import Commit
from moorage.events.model import refusals
from moorage.events.model.operation import OperationSettled
from moorage.events.model.refusals import Refusal
from moorage.ops.protocol import ReviewerFrame
from moorage.storage.views import is_only_streaming

MAX_STREAMED_HELD = 4


class Watch:
    def __init__(self, operation_id: str | None) -> None:
        self.operation_id = operation_id
        self.settled: OperationSettled | None = None
        self.reviewed: ReviewEnded | None = None
        self.relayed: deque[ReviewerFrame] | None = None  # if it wants them
        self.streamed: list[Commit] | None = None  # since it was last set, if there was no more
        self.closed = False
        self.doubt: Refusal | None = None
        self.changed: set[str] = set()
        self._wake = asyncio.Event()

    async def next_change(self, timeout_s: float | None = None) -> bool:
        """False if the time ran out first."""
        if timeout_s is None:
            await self._wake.wait()
        else:
            with suppress(TimeoutError):
                async with asyncio.timeout(timeout_s):
                    await self._wake.wait()
        woken = self._wake.is_set()
        self._wake.clear()
        return woken

    def wake(self) -> None:
        self._wake.set()

    def hear(self, commit: Commit) -> None:
        if self.streamed is not None:
            if len(self.streamed) < MAX_STREAMED_HELD and is_only_streaming(commit):
                self.streamed.append(commit)
                self.wake()
                return
            self.streamed = None
        for event in commit.events:
            if isinstance(event, OperationSettled) and event.operation_id == self.operation_id:
                self.settled = event
            elif isinstance(event, ReviewEnded) and event.review_id == self.operation_id:
                self.reviewed = event
            elif isinstance(event, SessionErased) or event == HoldSet("closed"):
                self.closed = True
            elif isinstance(event, AgentUnproved):
                self.doubt = refusals.unproved_but_recorded(event.cause)
        self.wake()


class Hub:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._post = mail_of(loop).post
        self._watches: dict[str | None, set[Watch]] = {}
        self.ending = False

    def publish(self, key: str, commit: Commit) -> None:
        """From any thread."""
        self._post(partial(self._deliver, key, commit))

    def _deliver(self, key: str, commit: Commit) -> None:
        for watch in self._watches.get(key, ()):
            watch.hear(commit)
        if None in self._watches and not is_only_streaming(commit):
            for watch in self._watches[None]:
                watch.changed.add(key)
                watch.wake()

    def relay(self, frames: list[ReviewerFrame]) -> None:
        """From any thread."""
        self._post(partial(self._relay, frames))

    def _relay(self, frames: list[ReviewerFrame]) -> None:
        for frame in frames:
            for watch in self._watches.get(frame.session_id.lower(), ()):
                if watch.relayed is not None:
                    watch.relayed.append(frame)
                    watch.wake()

    @contextmanager
    def watch(self, key: str | None, operation_id: str | None = None) -> Iterator[Watch]:
        """One session's commits, or with None, which sessions have changed."""
        watch = Watch(operation_id)
        self._watches.setdefault(key, set()).add(watch)
        try:
            yield watch
        finally:
            self._watches[key].discard(watch)
            if not self._watches[key]:
                del self._watches[key]

    def end(self) -> None:
        self.ending = True
        for watches in self._watches.values():
            for watch in watches:
                watch.wake()
