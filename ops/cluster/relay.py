"""The one Ray actor on each node. It holds nothing but sockets, so it may die at any time."""

from __future__ import annotations

import asyncio
import itertools
import os
import pickle
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from moorage.actors.machine.site import Site
from moorage.ops.cluster import remote
from moorage.ops.cluster.messages import Introduction, release
from moorage.ops.endpoint import data_folder
from moorage.ops.live_config import LiveConfig
from moorage.storage.folder import DataFolder

THREADS = 64
CHUNK_BYTES = 64 * 1024  # Ray sends up to 100 KB in the call itself
# Keepers must learn that their host is gone, or they would wait for it and never count as orphans.
LEASE_S = 20


def without_ray(env: Mapping[str, str]) -> dict[str, str]:
    """Ray's settings may hold the cluster's token."""
    kept = {name: value for name, value in env.items() if not name.startswith("RAY_")}
    if kept.get("LD_PRELOAD", "").endswith("ray/core/libjemalloc.so"):
        del kept["LD_PRELOAD"]
    return kept


def _node_environment() -> dict[str, str]:
    """That of `ray start`. A worker's own is changed to hide GPUs and to cap threads."""
    with suppress(KeyError, psutil.Error):
        return without_ray(psutil.Process(int(os.environ["RAY_RAYLET_PID"])).environ())
    return without_ray(os.environ)


def _settings_and_site(host: Introduction) -> tuple[LiveConfig, Site]:
    folder = data_folder(None)
    # On the host's own machine, the folder to deny to agents is the one with its token.
    with suppress(OSError):
        if Path(host.id_file).read_text() == host.host_id:
            folder = DataFolder(Path(host.host_folder))
    folder.create()
    runs = folder.path / "hosts" / host.host_id
    copy = remote.last_good_config(runs)
    # A relay that takes the place of one that died goes on with its settings.
    settings = LiveConfig(folder.config, copy, or_copy=copy.exists())
    return settings, settings.site(_node_environment(), runs)


class Relay:
    def __init__(self, host: Introduction) -> None:
        self._release = release()
        self._settings, self._site = _settings_and_site(host)
        self._threads = ThreadPoolExecutor(THREADS)
        self._numbers = itertools.count(1)
        self._streams: dict[int, tuple[asyncio.StreamReader, asyncio.StreamWriter]] = {}
        self._driver = ""
        self._lease: asyncio.TimerHandle | None = None

    async def hello(self, driver: str) -> str:
        """Its release. Every release must keep this method as it is."""
        if driver != self._driver:
            self._close_all()
        if self._lease:
            self._lease.cancel()
        self._driver = driver
        self._lease = asyncio.get_running_loop().call_later(LEASE_S, self._close_all)
        return self._release

    async def trouble(self) -> str | None:
        return await asyncio.to_thread(self._settings.trouble)

    async def _outcome(self, call: bytes) -> tuple[Any, Exception | None]:
        try:
            work, arguments, more = pickle.loads(call)
            done = self._threads.submit(work, self._site, *arguments, **more)
            return await asyncio.wrap_future(done), None
        except Exception as error:
            return None, error

    async def do(self, call: bytes) -> bytes:
        return pickle.dumps(await self._outcome(call))

    async def open(self, call: bytes) -> tuple[int | None, bytes]:
        """For a call whose result starts with a socket. That stays here, under a number."""
        result, error = await self._outcome(call)
        if error:
            return None, pickle.dumps((None, error))
        number = next(self._numbers)
        self._streams[number] = await asyncio.open_unix_connection(sock=result[0])
        return number, pickle.dumps((result[1:], None))

    async def read(self, number: int) -> bytes:
        """Nothing once the stream has ended."""
        with suppress(KeyError, OSError):
            return await self._streams[number][0].read(CHUNK_BYTES)
        return b""

    async def write(self, number: int, data: bytes) -> None:
        with suppress(KeyError, OSError):  # its reader finds the end
            self._streams[number][1].write(data)
            await self._streams[number][1].drain()

    async def close(self, number: int) -> None:
        if stream := self._streams.pop(number, None):
            stream[1].transport.abort()

    def _close_all(self) -> None:
        while self._streams:
            self._streams.popitem()[1][1].transport.abort()
