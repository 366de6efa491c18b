"""The host's routes."""

from __future__ import annotations

import asyncio
import ipaddress
from collections.abc import Callable, Collection
from urllib.parse import urlsplit

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route, WebSocketRoute
from starlette.websockets import WebSocket

from moorage.ops.console.files import Files
from moorage.ops.gateway import sign_in
from moorage.ops.gateway.connection import Connection
from moorage.ops.gateway.services import Services
from moorage.ops.gateway.triggers.hooks import Hooks

MAX_CONNECTIONS = 1024
LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")


def is_own(host: str, origin: str | None, names: Collection[str], public_url: str | None) -> bool:
    """Keeps out other sites' pages, and names that an attacker has pointed at this address.

    The port is not compared, since a tunnel may change it.
    """
    public = urlsplit((public_url or "").lower())
    try:
        name = urlsplit(f"//{host}").hostname
    except ValueError:
        return False
    own_origins = (f"http://{host.lower()}", f"{public.scheme}://{public.netloc}")
    known = name is not None and (name in names or name == public.hostname)
    return known and (origin is None or origin.lower() in own_origins)


def _is_from_this_machine(request: Request) -> bool:
    """A proxy on this machine connects from loopback too, but on behalf of anyone."""
    peer = ipaddress.ip_address(request.client.host if request.client else "0.0.0.0")
    proxied = any(name in request.headers for name in ("forwarded", "x-forwarded-for", "x-real-ip"))
    named = is_own(request.headers.get("host", ""), None, LOOPBACK_NAMES, None)
    return peer.is_loopback and named and not proxied


class Gateway:
    def __init__(
        self, services: Services, listen: str, why_not_ready: Callable[[], str | None]
    ) -> None:
        self._services = services
        self._names = (*LOOPBACK_NAMES, listen.lower())
        self._why_not_ready = why_not_ready
        self._connections: set[Connection] = set()
        self.app = Starlette(
            routes=[
                WebSocketRoute("/rpc", self._rpc),
                Route("/metrics", self._metrics),
                Route("/readyz", self._readiness),
                Route("/healthz", PlainTextResponse("ok\n")),
                Route("/hooks/{name}", Hooks(services).receive, methods=["POST"]),
                Route("/{path:path}", Files()),
            ]
        )

    def _metrics(self, request: Request) -> Response:
        """Not async, so that it runs on a thread of its own."""
        if not (_is_from_this_machine(request) or sign_in.may_read(self._services, request)):
            advice = "From another machine, /metrics needs `Authorization: Bearer TOKEN`.\n"
            return PlainTextResponse(advice, 401, {"WWW-Authenticate": "Bearer"})
        text = generate_latest(self._services.metrics.registry)
        return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    async def _readiness(self, request: Request) -> PlainTextResponse:
        trouble = self._why_not_ready()
        return PlainTextResponse(f"{trouble or 'ready'}\n", 503 if trouble else 200)

    async def _rpc(self, socket: WebSocket) -> None:
        names = (*self._names, socket.scope["server"][0])
        host, origin = socket.headers.get("host", ""), socket.headers.get("origin")
        if not is_own(host, origin, names, self._services.config.public_url):
            await socket.close()  # before the handshake, this is a 403
            return
        if len(self._connections) >= MAX_CONNECTIONS:
            await socket.send_denial_response(PlainTextResponse("Too many connections.\n", 503))
            return
        connection = Connection(socket, self._services)
        self._connections.add(connection)
        try:
            await connection.serve()
        finally:
            self._connections.discard(connection)

    async def end_subscriptions(self, timeout_s: float) -> None:
        self._services.hub.end()
        tasks = [task for each in self._connections for task in each.subscriptions.tasks]
        if tasks:
            await asyncio.wait(tasks, timeout=timeout_s)
