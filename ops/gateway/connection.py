"""One client's socket: who it is, its calls under way, and its subscriptions."""

from __future__ import annotations

import asyncio
import hmac
import logging
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Collection, Coroutine
from contextlib import aclosing, suppress
from dataclasses import dataclass
from typing import Any

from starlette.requests import HTTPConnection
from starlette.websockets import WebSocket, WebSocketDisconnect

from moorage.actors.runtime.actor import Ref
from moorage.actors.runtime.shared import Runtime
from moorage.actors.task_tools.toolbox import ToolboxMessage
from moorage.events.decider.lifecycle.types import SetTitle, Unarchive
from moorage.events.model import refusals
from moorage.events.model.base import Nothing
from moorage.ops import protocol, strict
from moorage.ops.cluster import census
from moorage.ops.cluster.placer import Cluster
from moorage.ops.config import Config
from moorage.ops.gateway import conversations, files, framing, reads, streams, tooling
from moorage.ops.gateway.desk import Desk
from moorage.ops.gateway.framing import Request, RpcError, from_refusal, named
from moorage.ops.gateway.mutations import Mutations, in_thread
from moorage.ops.gateway.reviewing import Reviewing
from moorage.ops.hub import Hub
from moorage.ops.metrics import Metrics
from moorage.ops.protocol import Frame
from moorage.storage import queries
from moorage.storage.errors import DamagedError

logger = logging.getLogger(__name__)

MAX_CALLS_IN_FLIGHT = 128
MAX_SUBSCRIPTIONS = 1024
PARSED_ON_LOOP_CHARS = 64 * 1024
POLICY_VIOLATION = 1008


@dataclass(frozen=True)
class Services:
    runtime: Runtime
    config: Config
    hub: Hub
    mutations: Mutations
    reviewing: Reviewing
    toolbox: Ref[ToolboxMessage]
    desk: Desk
    metrics: Metrics
    cluster: Cluster
    request_stop: Callable[[bool], None]  # takes whether to keep the agents


@dataclass(frozen=True)
class _Stream:
    """A subscription that starts once its result has been sent."""

    key: str | None
    frames: AsyncGenerator[Frame]


def has_token(peer: HTTPConnection, token: str, also_offered: str | None = None) -> bool:
    scheme, _, bearer = peer.headers.get("authorization", "").partition(" ")
    offered = [also_offered or "", bearer.strip() if scheme.lower() == "bearer" else ""]
    return any(hmac.compare_digest(each.encode(), token.encode()) for each in offered)


class Connection:
    def __init__(
        self, socket: WebSocket, services: Services, everyone: Collection[Connection]
    ) -> None:
        self._everyone = everyone
        self._browser_id: str | None = None
        self._socket = socket
        self._services = services
        self._client: protocol.InitializeParams | None = None
        self._room = asyncio.Semaphore(MAX_CALLS_IN_FLIGHT)
        self._tasks: set[asyncio.Task[None]] = set()
        self._subscriptions_made = 0
        self.subscriptions: dict[str, tuple[str | None, asyncio.Task[None]]] = {}

    async def serve(self) -> None:
        await self._socket.accept()
        try:
            if await self._admit():
                while request := await self._receive():
                    await self._room.acquire()
                    self._spawn(self._answer(request)).add_done_callback(
                        lambda _: self._room.release()
                    )
        finally:
            for task in list(self._tasks):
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
                    framing.parse(text) if small else await asyncio.to_thread(framing.parse, text)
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
            if welcome := await self._welcome(client):
                self._client, self._browser_id = client, welcome.browser_id
                await self._send(framing.result(request_id, welcome))
                return True
            unauthorized = named("unauthorized", "The token is missing or wrong.")
        with suppress(TimeoutError, RuntimeError, WebSocketDisconnect):
            async with asyncio.timeout(1):
                await self._refuse(unauthorized, request_id)
                await self._socket.close(POLICY_VIOLATION)
        return False

    async def _welcome(self, client: protocol.InitializeParams) -> protocol.Initialized | None:
        common = (protocol.HOST_ID, (protocol.STRUCTURED, protocol.APPEND))
        if has_token(self._socket, self._services.runtime.token, client.auth_token):
            return protocol.Initialized(*common)
        admit = self._services.desk.browsers.admit
        with suppress(OSError):
            if found := await asyncio.to_thread(admit, client.auth_token or "", client.client_id):
                return protocol.Initialized(*common, found[0].id, found[1])
        return None

    async def _revoke(self, browser_id: str) -> None:
        if not await in_thread(self._services.desk.browsers.revoke, browser_id):
            raise named(refusals.INVALID, "No such browser is signed in.")

    @property
    def _is_revoked(self) -> bool:
        known = (each.id for each in self._services.desk.browsers.listed())
        return self._browser_id is not None and self._browser_id not in known

    async def _close_if_revoked(self) -> None:
        if self._is_revoked:
            for _, task in list(self.subscriptions.values()):
                task.cancel()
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
            if isinstance(result, _Stream):
                result = self._subscribe(result)
            elif isinstance(result, protocol.MutationResult) and result.refusal:
                self._services.metrics.rpc_refusals.labels(result.refusal.code).inc()
            # A new subscription's task cannot run before this is sent, or queued to be.
            await self._send(framing.result(request.id, result))
            for each in list(self._everyone) if request.method == protocol.REVOKE.name else ():
                each._spawn(each._close_if_revoked())
            return
        except RpcError as refused:
            error = refused
        except queries.NoSessionError as missing:
            error = from_refusal(missing.refusal)
        except DamagedError as damage:
            error = named(refusals.UNREADABLE, str(damage))
        except Exception:
            logger.exception("%s failed", request.method)
            error = RpcError(protocol.HOST_FAULT, "The host failed on this call. See its log.")
        await self._refuse(error, request.id)

    async def _call(self, request: Request) -> object:
        assert self._client is not None
        name, capabilities = request.method, self._client.client_capabilities
        if self._is_revoked or (self._browser_id and name == protocol.INVITE.name):
            raise named("unauthorized", "This needs a new link from `moorage open`.")
        if name.startswith("agentSession.") and protocol.STRUCTURED not in capabilities:
            message = f"Declare the capability {protocol.STRUCTURED} in `initialize`."
            raise named("structured_agent_session_unsupported", message)
        if name == protocol.INITIALIZE.name:
            raise RpcError(protocol.INVALID_REQUEST, "Already initialized.", "already_initialized")
        if name not in protocol.METHODS:
            raise RpcError(protocol.METHOD_NOT_FOUND, f"There is no method {name[:100]!r}.")
        method = protocol.METHODS[name]
        params = _params(method, request)
        if isinstance(params, protocol.MutationParams):
            return await self._services.mutations.mutate(
                name, params, request.params, self._client.client_id
            )
        if isinstance(params, protocol.ToolParams):
            services, given = self._services, request.params.get("settings", ())
            return await tooling.call(
                services.runtime, services.config, services.toolbox, params, given
            )
        if read := reads.READS.get(name):
            with self._services.runtime.store.read() as txn:
                return census.with_nodes(self._services.cluster, read(txn, params))
        if work := self._session_work(method, params, self._client.client_id):
            return await work or Nothing()
        return self._connection_work(params, appends=protocol.APPEND in capabilities)

    def _session_work(
        self, method: protocol.Method[Any, Any], params: Any, client_id: str
    ) -> Awaitable[object] | None:
        mutations = self._services.mutations
        match method:
            case protocol.SET_TITLE:
                return mutations.command(params.session_id, SetTitle(client_id, params.title))
            case protocol.UNARCHIVE:
                return mutations.command(params.session_id, Unarchive(client_id))
            case protocol.CLOSE:
                return mutations.close(params.session_id, client_id, "keep")
            case protocol.ARCHIVE:
                return mutations.close(params.session_id, client_id, "archive")
            case protocol.DELETE:
                return files.delete(self._services.runtime, mutations, params, client_id)
            case protocol.DIFF:
                return in_thread(files.diff, self._services.runtime, params.session_id)
            case protocol.ACTIVITY:
                return mutations.activity(params.session_id)
            case protocol.HAND_OFF:
                return mutations.hand_off(params.session_id, client_id)
            case protocol.PICK_UP:
                return mutations.pick_up(params.session_id, client_id)
            case protocol.GUARDIAN_REVIEW:
                return self._services.reviewing.last_call(params.session_id, client_id)
            case protocol.TRIAL:
                return self._services.reviewing.trial(params, client_id)
            case protocol.POLICY:
                return self._services.reviewing.policy()
            case protocol.TRANSCRIPTS:
                return in_thread(conversations.listed, self._services.runtime, params)
            case protocol.INSPECT:
                return in_thread(conversations.inspect, self._services.runtime, params)
            case protocol.INSIGHTS:
                return asyncio.to_thread(reads.insights, self._services.runtime.store, params)
            case protocol.FIND:
                return asyncio.to_thread(reads.find, self._services.runtime.store, params)
            case protocol.NODES:
                return asyncio.to_thread(census.nodes, self._services.cluster)
            case protocol.REVOKE:
                return self._revoke(params.id)
        return self._services.desk.work(method, params)

    def _connection_work(self, params: object, *, appends: bool) -> object:
        runtime, hub = self._services.runtime, self._services.hub
        if isinstance(params, protocol.SessionParams) and not self._subscribed_to(
            params.session_id
        ):
            with runtime.store.read() as txn:
                queries.need(txn, params.session_id)
        match params:
            case protocol.SubscribeParams(session_id):
                frames = streams.session_frames(runtime, hub, params, appends=appends)
                return _Stream(session_id.lower(), frames)
            case protocol.HostSubscribeParams(session_id):
                return _Stream(None, streams.host_frames(runtime, hub, session_id))
            case protocol.UnsubscribeParams(session_id, wanted):
                return self._unsubscribe(
                    [s for s in self._subscribed_to(session_id) if wanted in (None, s)]
                )
            case protocol.Subscription(wanted):
                return self._unsubscribe([s for s in self._subscribed_to(None) if s == wanted])
            case protocol.StopParams(keep_agents):
                self._services.request_stop(keep_agents)
                return Nothing()
        raise AssertionError(f"{type(params).__name__} has no handler")

    def _subscribed_to(self, session_id: str | None) -> list[str]:
        key = session_id.lower() if session_id else None
        return [name for name, (of, _) in self.subscriptions.items() if of == key]

    def _subscribe(self, stream: _Stream) -> protocol.Subscription:
        if len(self.subscriptions) >= MAX_SUBSCRIPTIONS:
            raise named("too_many_subscriptions", f"A connection may have {MAX_SUBSCRIPTIONS}.")
        self._subscriptions_made += 1
        name = f"sub-{self._subscriptions_made}"
        task = self._spawn(self._pump(name, stream))
        task.add_done_callback(lambda _: self.subscriptions.pop(name, None))
        self.subscriptions[name] = (stream.key, task)
        return protocol.Subscription(name)

    def _unsubscribe(self, names: list[str]) -> protocol.Unsubscribed:
        for name in names:
            self.subscriptions.pop(name)[1].cancel()
        return protocol.Unsubscribed(True)

    async def _pump(self, name: str, stream: _Stream) -> None:
        method = "agentSession.event" if stream.key else "host.event"

        async def send(frame: Frame) -> None:
            await self._send(framing.notification(method, protocol.Notification(name, frame)))

        try:
            async with aclosing(stream.frames) as frames:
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
                    await asyncio.sleep(0)  # a long catch-up lets other clients in between frames
        except DamagedError as damage:
            logger.warning("%s", damage, extra={"session_id": stream.key})
            await send(protocol.EndFrame("closed"))


def _params(method: protocol.Method[protocol.P, Any], request: Request) -> protocol.P:
    try:
        return strict.convert(framing.repaired(request.params), method.params)
    except ValueError as error:
        raise RpcError(protocol.INVALID_PARAMS, f"{str(error)[:500]}.") from error
