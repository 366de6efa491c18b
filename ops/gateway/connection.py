"""One client's socket: who it is, its calls under way, and its subscriptions."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Coroutine
from contextlib import nullcontext, suppress
from typing import Any

from starlette.websockets import WebSocket, WebSocketDisconnect

from moorage.events.keys.levels import Need
from moorage.events.model import refusals
from moorage.ops import protocol, strict
from moorage.ops.gateway import access, framing
from moorage.ops.gateway.framing import Request, RpcError, from_refusal, named
from moorage.ops.gateway.handler import Call
from moorage.ops.gateway.services import Services
from moorage.ops.gateway.sign_in import SignedIn, sign_in
from moorage.ops.gateway.subscriptions import Subscriptions
from moorage.ops.gateway.table import TABLE
from moorage.ops.protocol.queue import ADD_TASKS
from moorage.storage import queries
from moorage.storage.errors import DamagedError

logger = logging.getLogger(__name__)

HOST_FAILED = (
    "The host failed on this call. Try again. If it fails again, the cause is in the host's "
    "output, or in host.log in its data folder."
)

MAX_CALLS_IN_FLIGHT = 128
PARSED_ON_LOOP_CHARS = 64 * 1024
POLICY_VIOLATION = 1008


class Connection:
    def __init__(self, socket: WebSocket, services: Services) -> None:
        self._signed_in: SignedIn | None = None
        self._socket = socket
        self._services = services
        self._client: protocol.InitializeParams | None = None
        self._room = asyncio.Semaphore(MAX_CALLS_IN_FLIGHT)
        self._admitting = asyncio.Lock()
        self._tasks: set[asyncio.Task[None]] = set()
        self.subscriptions = Subscriptions(self._send, services)

    async def serve(self) -> None:
        await self._socket.accept()
        self._services.on_revoke.add(self._on_revoke)
        try:
            if await self._admit():
                while request := await self._receive():
                    await self._room.acquire()
                    self._spawn(self._answer(request)).add_done_callback(
                        lambda _: self._room.release()
                    )
                    del request  # or a large one would be kept until the next
        finally:
            self._services.on_revoke.remove(self._on_revoke)
            for task in (*self._tasks, *self.subscriptions.tasks):
                task.cancel()

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _send(self, text: str) -> None:
        with suppress(WebSocketDisconnect, RuntimeError):  # the reading side ends the connection
            await self._socket.send_text(text)

    async def _refuse(self, error: RpcError, request_id: framing.RequestId) -> None:
        self._services.metrics.rpc_refusals.labels(
            error.name or protocol.ERROR_NAMES[error.code]
        ).inc()
        await self._send(error.reply(request_id))

    async def _receive(self) -> Request | None:
        """The next well-formed request, or None when the client has left."""
        while (message := await self._socket.receive())["type"] == "websocket.receive":
            try:
                if (text := message.get("text")) is None:
                    raise RpcError(protocol.INVALID_REQUEST, "Send text frames, not binary ones.")
                small = len(text) <= PARSED_ON_LOOP_CHARS
                request = (
                    framing.parse(text)
                    if small
                    else await asyncio.to_thread(framing.parse, text, self._signed_in is not None)
                )
            except RpcError as error:
                await self._refuse(error, error.request_id)
            else:
                if request:
                    known = request.method in protocol.METHODS
                    self._services.metrics.rpc_calls.labels(
                        request.method if known else "other"
                    ).inc()
                    return request
        return None

    async def _admit(self) -> bool:
        unauthorized, request_id = named("unauthorized", "`initialize` did not come in time."), None
        with suppress(TimeoutError):
            async with asyncio.timeout(self._services.config.initialize_timeout_seconds):
                if (found := await self._await_initialize()) is None:
                    return False
            request_id, client = found
            secret = client.auth_token or ""
            signed_in = await sign_in(self._services, self._socket, secret, client.client_id)
            if signed_in and not signed_in.is_revoked():  # as it may have been meanwhile
                self._client, self._signed_in = client, signed_in
                await self._send(framing.result(request_id, _welcome(signed_in)))
                return True
            unauthorized = named("unauthorized", "The token is missing or wrong, or was revoked.")
        with suppress(TimeoutError, RuntimeError, WebSocketDisconnect):
            async with asyncio.timeout(1):
                await self._refuse(unauthorized, request_id)
                await self._socket.close(POLICY_VIOLATION)
        return False

    @property
    def _is_revoked(self) -> bool:
        return self._signed_in is not None and self._signed_in.is_revoked()

    def _on_revoke(self) -> None:
        if self._is_revoked:
            for task in self.subscriptions.tasks:
                task.cancel()
            self._spawn(self._close())  # which runs after the result of the revoking call is sent

    async def _close(self) -> None:
        with suppress(TimeoutError, RuntimeError, WebSocketDisconnect):
            async with asyncio.timeout(1):
                await self._socket.close(POLICY_VIOLATION)

    async def _await_initialize(self) -> tuple[framing.RequestId, protocol.InitializeParams] | None:
        while request := await self._receive():
            try:
                if request.method != protocol.INITIALIZE.name:
                    raise named("not_initialized", "Call `initialize` first.")
                return request.id, _params(protocol.INITIALIZE, request)
            except RpcError as error:
                await self._refuse(error, request.id)
        return None

    async def _answer(self, request: Request) -> None:
        try:
            result = await self._call(request)
            if isinstance(result, protocol.MutationResult) and result.refusal:
                self._services.metrics.rpc_refusals.labels(result.refusal.code).inc()
            # A new subscription's task cannot run before this is sent, or queued to be.
            await self._send(framing.result(request.id, result))
            return
        except RpcError as refused:
            error = refused
        except queries.NoSessionError as missing:
            error = from_refusal(missing.refusal)
        except DamagedError as damage:
            error = named(refusals.UNREADABLE, str(damage))
        except Exception:
            logger.exception("%s failed", request.method)
            error = RpcError(protocol.HOST_FAULT, HOST_FAILED)
        await self._refuse(error, request.id)

    async def _call(self, request: Request) -> object:
        assert self._client is not None
        assert self._signed_in is not None
        name, client, row = request.method, self._client, TABLE.get(request.method)
        holder = self._signed_in.holder
        self._services.metrics.calls_by_level.labels(holder.level).inc()
        capabilities = client.client_capabilities
        if name.startswith("agentSession.") and protocol.STRUCTURED not in capabilities:
            message = f"Declare the capability {protocol.STRUCTURED} in `initialize`."
            raise named("structured_agent_session_unsupported", message)
        if row is None:
            raise RpcError(protocol.METHOD_NOT_FOUND, f"There is no method {name[:100]!r}.")
        author = holder.author(client.client_id)
        call = Call(
            self._services, self.subscriptions, holder, author, capabilities, name, request.params
        )
        access.require(call, Need(row.level, name))
        is_long = row.method is ADD_TASKS
        params = (
            await asyncio.to_thread(_params, row.method, request)
            if is_long
            else _params(row.method, request)
        )
        # It may wait on a thread, and changes must still go ahead in the order in which they came.
        async with nullcontext() if row.level == "read" else self._admitting:
            await access.admit(call, row, params)
        if self._is_revoked:
            raise named("unauthorized", "This key or browser has been revoked.")
        return await row.run(call, params)


def _welcome(signed_in: SignedIn) -> protocol.Initialized:
    holder, capabilities = signed_in.holder, (protocol.STRUCTURED, protocol.APPEND)
    browser_id = holder.name if holder.kind == "browser" else None
    return protocol.Initialized(
        protocol.HOST_ID, capabilities, browser_id, signed_in.browser_key, holder.level
    )


def _params(method: protocol.Method[protocol.P, Any], request: Request) -> protocol.P:
    try:
        return strict.convert(framing.repaired(request.params), method.params)
    except ValueError as error:
        raise RpcError(protocol.INVALID_PARAMS, f"{str(error)[:500]}.") from error
