"""Finding the host, and being connected to it."""

from __future__ import annotations

import getpass
import os
import socket
from typing import Any, Self

from moorage.events.keys.levels import KEY_PREFIX
from moorage.ops.client.channel import rpc_url
from moorage.ops.client.errors import UnreachableError
from moorage.ops.client.transport import Transport
from moorage.ops.endpoint import data_folder, read_endpoint
from moorage.ops.errors import UsageError
from moorage.ops.protocol import Method, R


class Connected:
    def __init__(
        self,
        data: str | os.PathLike[str] | None = None,
        *,
        url: str | None = None,
        token: str | None = None,
        client_id: str | None = None,
        reconnect_seconds: float = 60,
    ) -> None:
        self._folder = data_folder(data)
        self._url = url and rpc_url(url)
        self._token = token or os.environ.get("MOORAGE_TOKEN")
        # A program that names a key means to be held to it, also where it could read the token.
        self._key = token if token and token.startswith(KEY_PREFIX) else None
        self._transport = Transport(
            self._locate, client_id or _user_at_machine(), reconnect_seconds
        )

    def _locate(self) -> tuple[str, str]:
        if self._url and not self._token:
            raise UsageError(
                "Set MOORAGE_TOKEN to a key from `moorage key add` on that host, "
                "or to the `token` in its endpoint.json."
            )
        if self._url and self._token:
            return self._url, self._token
        if endpoint := read_endpoint(self._folder):
            return endpoint.url, self._key or endpoint.token
        raise UnreachableError(
            f"No host is running on {self._folder.path}. "
            "Start one with `moorage serve`, or in the background with `moorage restart`."
        )

    async def __aenter__(self) -> Self:
        await self._transport.channel()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._transport.close()

    @property
    def is_connected(self) -> bool:
        return self._transport.is_connected

    async def _call(self, method: Method[Any, R], params: object) -> R:
        return await self._transport.call(method, params)


def _user_at_machine() -> str:
    try:
        return f"{getpass.getuser()}@{socket.gethostname()}"
    except (KeyError, OSError):
        return socket.gethostname()
