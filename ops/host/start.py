"""Starting the host, from taking the data folder to attaching to its agents."""

from __future__ import annotations

import asyncio
import gc
import os
import resource
import secrets
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from moorage.actors.runtime.requests import Wake
from moorage.events.model.stream import Outage
from moorage.events.text.redaction import secrets_in
from moorage.ops import config as configuration
from moorage.ops import logs
from moorage.ops.config import Config
from moorage.ops.endpoint import Endpoint
from moorage.ops.errors import MoorageError
from moorage.ops.gateway import memory
from moorage.ops.gateway.collecting import keep_collecting
from moorage.ops.gateway.commands import ask
from moorage.ops.gateway.triggers import clock
from moorage.ops.host import leftovers, listening
from moorage.ops.host.stop import shut_down, stop_on_signals
from moorage.ops.host.wiring import Host
from moorage.ops.live_config import LiveConfig
from moorage.ops.live_rules import LiveRules
from moorage.storage import log, queries, streams
from moorage.storage.errors import DamagedError
from moorage.storage.folder import DataFolder, set_aside, write_private
from moorage.storage.store import Store

WANTED_OPEN_FILES = 8192


def serve(
    folder: DataFolder,
    listen: str | None,
    port: int | None,
    *,
    any_port_if_taken: bool,
    only_to_stop: bool,
    on_ready: Callable[[Endpoint], None],
) -> None:
    """A mistake in config.toml does not hold up a host that is started `only_to_stop` agents."""
    memory.use_one_heap()
    settings = LiveConfig(folder.config, folder.last_good_config, or_copy=only_to_stop)
    config, rules = settings.current(), LiveRules(folder, even_if_bad=only_to_stop)
    if config.cluster.address and not configuration.has_ray():
        raise MoorageError(f"config.toml names a cluster. {configuration.NO_RAY}")
    listen = config.host if listen is None else listen
    with folder.held():
        token = _token(folder)
        logs.configure(config.log_format, config.log_level, [token, *_secrets(config)])
        listener = listening.bind(listen, config.port if port is None else port, any_port_if_taken)
        with listener, Store(folder.log) as store:
            # Only a host that was killed leaves this file behind.
            after: Outage = "crash" if folder.endpoint.exists() else "stop"
            set_aside(folder.endpoint)
            _allow_more_files()

            async def run() -> None:
                url = listening.base_url(config.public_url, listener)
                host = Host(folder, settings, rules, store, listen, url, token, after)
                endpoint = Endpoint(listening.rpc_url(listener), token, os.getpid(), listen)
                await _run(host, listener, endpoint, on_ready)

            try:
                asyncio.run(run())
            finally:
                set_aside(folder.endpoint)


async def _run(
    host: Host, listener: socket.socket, endpoint: Endpoint, on_ready: Callable[[Endpoint], None]
) -> None:
    runtime, readiness = host.services.runtime, host.readiness
    stop_on_signals(host)
    server = listening.http_server(host.gateway)
    host.notifier.start(host.services.base_url)
    waking = _wake_sessions(host)
    serving = asyncio.create_task(server.serve([listener]))
    while not (waking.done() or readiness.stop.done()):
        await readiness.wait(waking)
    if not readiness.stop.done():
        readiness.is_attached = True
        gc.freeze()  # what is loaded by now stays, and need not be searched again
        runtime.loop.run_in_executor(None, leftovers.remove, runtime.folder, runtime.store)
    collecting = asyncio.create_task(keep_collecting(host.services))
    watching_clock = asyncio.create_task(clock.keep_watching(host.services))
    sweeping = asyncio.create_task(memory.keep_sweeping())
    await readiness.keep_watch(runtime.folder, endpoint, on_ready)
    sweeping.cancel()
    collecting.cancel()
    watching_clock.cancel()
    await shut_down(host, server, serving)


def _wake_sessions(host: Host) -> asyncio.Future[Any]:
    runtime, cluster = host.services.runtime, host.services.cluster
    with runtime.store.read() as txn:
        awake, addresses = [row.summary for row in queries.awake(txn)], streams.awake(txn)
        for each in (each for each in awake if each.session.placement):
            key = each.session.session_id.lower()
            try:
                cluster.hear(key, log.load(txn, key).state)
            except DamagedError:
                cluster.spare(each.epoch)
    if host.reconciler:  # only now, or it would take every agent for one that is over
        host.reconciler.launch()
    return asyncio.gather(*(ask(host.services.supervisor, key, Wake) for key in addresses))


def _secrets(config: Config) -> list[str]:
    environments = (os.environ, *(agent.env for agent in config.agents.values()))
    of_agents = (secret for environment in environments for secret in secrets_in(environment))
    return [*of_agents, *config.notifications.urls]


def _allow_more_files() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = WANTED_OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, WANTED_OPEN_FILES)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def _token(folder: DataFolder) -> str:
    with suppress(FileNotFoundError):
        if token := folder.token.read_text().strip():
            return token
    token = secrets.token_urlsafe(32)
    write_private(folder.token, token.encode())
    return token
