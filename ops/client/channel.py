"""One initialized socket to a host. It does not outlive its connection."""

from __future__ import annotations

import asyncio
import json
from collections import defaultdict
from contextlib import suppress
from typing import Any, Self
from urllib.parse import urlsplit

import msgspec
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidStatus, InvalidURI, WebSocketException

from moorage.events.model.refusals import Refusal
from moorage.ops import protocol
from moorage.ops.client.errors import RefusedError, UnreachableError
from moorage.ops.errors import UsageError

OPEN_TIMEOUT_S = 10
MAX_QUEUED_FRAMES = 1000


class _Error(msgspec.Struct):
    code: int
    message: str
    data: dict[str, Any] = {}


class _Incoming(msgspec.Struct):
    id: int | None = None
    result: msgspec.Raw = msgspec.Raw()
    error: _Error | None = None
    params: msgspec.Raw = msgspec.Raw()


_INCOMING = msgspec.json.Decoder(_Incoming)
_NOTIFICATION = msgspec.json.Decoder(protocol.Notification)


def rpc_url(url: str) -> str:
    """Takes the address as people have it: with or without a scheme and the route."""
    try:
        parts = urlsplit(url if "://" in url else f"ws://{url}")
    except ValueError as error:
        raise UsageError(f"{url} is not a host's address, like ws://127.0.0.1:7433/rpc.") from error
    scheme = {"http": "ws", "https": "wss"}.get(parts.scheme, parts.scheme)
    return parts._replace(
        scheme=scheme, path=parts.path.rstrip("/").removesuffix("/rpc") + "/rpc"
    ).geturl()


class Channel:
    def __init__(self, socket: ClientConnection) -> None:
        self._socket = socket
        self._calls_made = 0
        self._replies: dict[int, asyncio.Future[_Incoming | None]] = {}
        # None in a queue means that the connection has ended.
        self._frames: defaultdict[str, asyncio.Queue[protocol.Frame | None]] = defaultdict(
            asyncio.Queue
        )
        self._overrun: set[str] = set()
        self._reader = asyncio.create_task(self._read())

    @classmethod
    async def open(cls, url: str, token: str, client_id: str) -> Self:
        is_local = urlsplit(url).hostname in ("127.0.0.1", "::1", "localhost")
        try:
            socket = await connect(
                url,
                max_size=None,
                compression=None,
                open_timeout=OPEN_TIMEOUT_S,
                close_timeout=1,
                proxy=None if is_local else True,
            )
        except (InvalidURI, ValueError) as error:
            raise UsageError(
                f"{url} is not a host's address, like ws://127.0.0.1:7433/rpc."
            ) from error
        except (OSError, WebSocketException) as error:
            forbidden = isinstance(error, InvalidStatus) and error.response.status_code == 403
            advice = " Set `public_url` in its config.toml to this address." if forbidden else ""
            raise UnreachableError(
                f"The host at {url} cannot be reached: {error}.{advice}"
            ) from error
        channel = cls(socket)
        hello = protocol.InitializeParams(client_id, (protocol.STRUCTURED, protocol.APPEND), token)
        try:
            await channel.call(protocol.INITIALIZE, hello)
        except BaseException:
            await channel.close()
            raise
        return channel

    @property
    def is_open(self) -> bool:
        return not self._reader.done()

    async def close(self) -> None:
        await self._socket.close()
        await asyncio.wait([self._reader])

    async def call(self, method: protocol.Method[Any, protocol.R], params: object) -> protocol.R:
        self._calls_made += 1
        call_id = self._calls_made
        reply = self._replies[call_id] = asyncio.get_running_loop().create_future()
        request = {"jsonrpc": "2.0", "id": call_id, "method": method.name}
        try:
            await self._socket.send(json.dumps(request | {"params": msgspec.to_builtins(params)}))
            incoming = await reply if self.is_open or reply.done() else None
        except ConnectionClosed:
            incoming = None
        finally:
            del self._replies[call_id]
        if incoming is None:
            raise UnreachableError("The connection to the host was lost.")
        if error := incoming.error:
            name = error.data.get("code") or protocol.ERROR_NAMES.get(error.code, "host_fault")
            raise RefusedError(Refusal(name, error.message))
        return msgspec.json.decode(incoming.result, type=method.result)

    async def next_frame(self, subscription_id: str) -> protocol.Frame | None:
        frames = self._frames[subscription_id]
        return await frames.get() if self.is_open or not frames.empty() else None

    def forget(self, subscription_id: str) -> None:
        self._frames.pop(subscription_id, None)
        self._overrun.discard(subscription_id)

    async def _read(self) -> None:
        try:
            with suppress(ConnectionClosed):
                async for text in self._socket:
                    incoming = _INCOMING.decode(text)
                    if incoming.params:
                        self._queue(incoming.params)
                    elif (reply := self._replies.get(incoming.id or 0)) and not reply.done():
                        reply.set_result(incoming)
        finally:
            for waiting in self._replies.values():
                if not waiting.done():
                    waiting.set_result(None)
            for frames in self._frames.values():
                frames.put_nowait(None)

    def _queue(self, params: msgspec.Raw) -> None:
        notification = _NOTIFICATION.decode(params)
        name = notification.subscription_id
        if self._frames[name].qsize() >= MAX_QUEUED_FRAMES and name not in self._overrun:
            self._overrun.add(name)  # its reader will go on from its cursor
            self._frames[name].put_nowait(protocol.EndFrame("lagged"))
        if name not in self._overrun:
            self._frames[name].put_nowait(notification.event)
