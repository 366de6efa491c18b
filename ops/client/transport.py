"""Calls and subscriptions that ride out a lost connection or a restarting host."""

from __future__ import annotations

import asyncio
import secrets
import time
from collections.abc import AsyncGenerator, Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any, TypeVar

import msgspec

from moorage.events.model import envelope, refusals
from moorage.events.model.refusals import Refusal
from moorage.ops import protocol
from moorage.ops.client.channel import Channel
from moorage.ops.client.errors import RefusedError, UnreachableError
from moorage.ops.protocol import Method, MutationResult

T = TypeVar("T")

FIRST_DELAY_S = 0.05
MAX_DELAY_S = 1.0
MAX_FENCE_RETRIES = 16


def _is_passing(refusal: Refusal) -> bool:
    """A host that is restarting or stopping an agent will soon be done. A full disk may not be."""
    return refusal.code == refusals.RECONCILING or refusal.message == refusals.SHUTTING_DOWN.message


def new_operation_id() -> str:
    return f"{time.time_ns() // 1_000_000:013}-{secrets.token_hex(16)}"


class Transport:
    def __init__(
        self, locate: Callable[[], tuple[str, str]], client_id: str, patience_s: float
    ) -> None:
        self._locate = locate  # asked again each time: a restarted host may have another port
        self._client_id = client_id
        self._patience_s = patience_s
        self._channel: Channel | None = None
        self._connecting = asyncio.Lock()
        self._fences: dict[str, int] = {}

    @property
    def is_connected(self) -> bool:
        return self._channel is not None and self._channel.is_open

    async def channel(self) -> Channel:
        async with self._connecting:
            if self._channel is None or not self._channel.is_open:
                self._channel = await Channel.open(*self._locate(), self._client_id)
            return self._channel

    async def close(self) -> None:
        if self._channel:
            await self._channel.close()

    def _delays_s(self) -> Iterator[float]:
        """Its time starts with the first failure."""
        deadline, delay_s = time.monotonic() + self._patience_s, FIRST_DELAY_S
        while time.monotonic() < deadline:
            yield delay_s
            delay_s = min(2 * delay_s, MAX_DELAY_S)

    async def call(self, method: Method[Any, T], params: object) -> T:
        return (await self._call(method, params))[1]

    async def _call(self, method: Method[Any, T], params: object) -> tuple[Channel, T]:
        delays_s = self._delays_s()
        while True:
            try:
                channel = await self.channel()
                result = await channel.call(method, params)
                if isinstance(result, MutationResult) and result.refusal:
                    raise RefusedError(result.refusal)
            except (UnreachableError, RefusedError) as error:
                lasting = isinstance(error, RefusedError) and not _is_passing(error.refusal)
                if lasting or (delay_s := next(delays_s, None)) is None:
                    raise
                await asyncio.sleep(delay_s)
            else:
                return channel, result

    async def mutate(
        self, method: Method[Any, MutationResult[T]], session_id: str, fields: Mapping[str, object]
    ) -> T:
        """Every try bears the same operation id, so the host does it at most once."""
        given = msgspec.to_builtins(
            {name: value for name, value in fields.items() if value is not None}
        )
        operation_id = new_operation_id()
        retries = iter(range(MAX_FENCE_RETRIES))
        while True:
            fence = (
                None
                if method in (protocol.CREATE, protocol.IMPORT, protocol.FORK, protocol.REWIND)
                else self._fences.get(session_id.lower(), 1)
            )
            fingerprint = envelope.fingerprint(method.name, session_id, given, fence)
            sealed = {"envelope": protocol.Envelope(session_id, operation_id, fence, fingerprint)}
            try:
                result = await self.call(method, sealed | given)
            except RefusedError as error:
                if error.refusal.current_fence is None or next(retries, None) is None:
                    raise
                self._fences[session_id.lower()] = error.refusal.current_fence
            else:
                assert result.fence is not None
                assert result.value is not None
                self._fences[session_id.lower()] = result.fence
                return result.value

    async def frames(
        self, method: Method[Any, protocol.Subscription], params: Callable[[], Any]
    ) -> AsyncGenerator[protocol.Frame]:
        """Until the session closes. After any other end it subscribes again, asking `params`."""
        while True:
            given = params()
            channel, subscription = await self._call(method, given)
            name = subscription.subscription_id
            try:
                while (frame := await channel.next_frame(name)) and not isinstance(
                    frame, protocol.EndFrame
                ):
                    yield frame
            finally:
                with suppress(UnreachableError, RefusedError):
                    if method is protocol.SUBSCRIBE:
                        await channel.call(
                            protocol.UNSUBSCRIBE, protocol.UnsubscribeParams(given.session_id, name)
                        )
                    else:
                        await channel.call(protocol.HOST_UNSUBSCRIBE, subscription)
                channel.forget(name)
            if frame == protocol.EndFrame("closed"):
                return
            await asyncio.sleep(FIRST_DELAY_S)
