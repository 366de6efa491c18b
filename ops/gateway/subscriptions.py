"""One connection's subscriptions. Each is of a session or, with None, of the host."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing

from moorage.ops import protocol
from moorage.ops.gateway import framing
from moorage.ops.gateway.framing import named
from moorage.ops.gateway.services import Services
from moorage.ops.protocol import Frame
from moorage.storage.errors import DamagedError

logger = logging.getLogger(__name__)

MAX_SUBSCRIPTIONS = 1024


class Subscriptions:
    def __init__(self, send: Callable[[str], Awaitable[None]], services: Services) -> None:
        self._send = send
        self._services = services
        self._made = 0
        self._open: dict[str, tuple[str | None, asyncio.Task[None]]] = {}

    @property
    def tasks(self) -> list[asyncio.Task[None]]:
        return [task for _, task in self._open.values()]

    def of(self, key: str | None) -> list[str]:
        return [name for name, (own, _) in self._open.items() if own == key]

    def add(self, key: str | None, frames: AsyncGenerator[Frame]) -> protocol.Subscription:
        """A method returns this with no `await` between, so that it is sent before any frame."""
        if len(self._open) >= MAX_SUBSCRIPTIONS:
            raise named("too_many_subscriptions", f"A connection may have {MAX_SUBSCRIPTIONS}.")
        self._made += 1
        name = f"sub-{self._made}"
        task = asyncio.create_task(self._pump(name, key, frames))
        task.add_done_callback(lambda _: self._open.pop(name, None))
        self._open[name] = (key, task)
        return protocol.Subscription(name)

    def remove(self, key: str | None, only: str | None) -> protocol.Unsubscribed:
        for name in self.of(key):
            if only in (None, name):
                self._open.pop(name)[1].cancel()
        return protocol.Unsubscribed(True)

    async def _pump(self, name: str, key: str | None, frames: AsyncGenerator[Frame]) -> None:
        method = "agentSession.event" if key else "host.event"

        async def send(frame: Frame) -> None:
            await self._send(framing.notification(method, protocol.Notification(name, frame)))

        try:
            async with aclosing(frames):
                async for frame in frames:
                    began = time.monotonic()
                    await send(frame)
                    waited_s = time.monotonic() - began
                    if waited_s > self._services.config.subscriber_lag_seconds and not isinstance(
                        frame, protocol.EndFrame
                    ):
                        self._services.metrics.lagged.inc()
                        await send(protocol.EndFrame("lagged"))
                        return
        except DamagedError as damage:
            logger.warning("%s", damage, extra={"session_id": key})
            await send(protocol.EndFrame("closed"))
