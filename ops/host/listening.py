"""The host's socket, its addresses, and the HTTP server on it."""

from __future__ import annotations

import errno
import socket
from collections.abc import Iterator
from contextlib import contextmanager

import psutil
import uvicorn

from moorage.ops.errors import MoorageError
from moorage.ops.gateway.app import Gateway
from moorage.ops.gateway.framing import MAX_MESSAGE_BYTES

FAREWELL_TIMEOUT_S = 2
# Up to here a message that is too large is read and refused. Beyond, its socket is closed.
MAX_SOCKET_MESSAGE_BYTES = 4 * MAX_MESSAGE_BYTES


def bind(host: str, port: int, any_port_if_taken: bool) -> socket.socket:
    try:
        family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address, family=family)
    except UnicodeError as error:
        raise MoorageError(f"{host!r} is not a host name. Choose another with --host.") from error
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            cause = error.strerror and error.strerror.partition(" (")[0]
            raise MoorageError(
                f"Cannot listen on {host}:{port}: {cause}. Check --host and --port."
            ) from error
        if not any_port_if_taken:
            advice = "Choose another with --port; 0 picks a free one."
            raise MoorageError(f"Port {port} on {host} is taken. {advice}") from error
        return bind(host, 0, False)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def base_url(public_url: str | None, listener: socket.socket) -> str:
    """For links. A host that listens everywhere gives an address that a phone might reach."""
    address, port = listener.getsockname()[:2]
    if address in ("0.0.0.0", "::"):
        own = (each for card in psutil.net_if_addrs().values() for each in card)
        others = (each.address for each in own if each.family == listener.family)
        shared = (each for each in others if not each.startswith(("127.", "::1", "fe80")))
        address = next(shared, "localhost")
    return (public_url or f"http://{_netloc(address, port)}").rstrip("/")


def rpc_url(listener: socket.socket) -> str:
    """For clients on this machine."""
    address, port = listener.getsockname()[:2]
    address = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
    return f"ws://{_netloc(address, port)}/rpc"


def _netloc(address: str, port: int) -> str:
    return f"[{address}]:{port}" if ":" in address else f"{address}:{port}"


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # the host has its own use for them


def http_server(gateway: Gateway) -> uvicorn.Server:
    return _Server(
        uvicorn.Config(
            gateway.app,
            http="h11",
            ws="websockets-sansio",
            ws_max_size=MAX_SOCKET_MESSAGE_BYTES,
            ws_per_message_deflate=False,
            ws_ping_timeout=None,  # a client that is suspended is slow, not gone
            lifespan="off",
            log_config=None,
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            timeout_graceful_shutdown=FAREWELL_TIMEOUT_S,
        )
    )
