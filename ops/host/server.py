"""The host process, from taking the data folder to the last write."""

from __future__ import annotations

import asyncio
import errno
import gc
import logging
import os
import resource
import secrets
import shutil
import signal
import socket
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import Any

import msgspec
import psutil
import uvicorn

from moorage.actors.machine.runs import Run
from moorage.actors.machine.site import run_name
from moorage.actors.runtime.requests import GiveWay, Wake
from moorage.actors.runtime.shared import Runtime
from moorage.actors.runtime.supervisor import Route, ShutdownAll, Supervisor
from moorage.actors.runtime.writer import Writer
from moorage.events.model.identity import Outage
from moorage.events.text.redaction import secrets_in
from moorage.ops import config as configuration
from moorage.ops import logs
from moorage.ops.cluster.census import Gauges
from moorage.ops.cluster.placer import Cluster
from moorage.ops.cluster.reconciler import Leave, Surveyor
from moorage.ops.config import Config
from moorage.ops.endpoint import Endpoint
from moorage.ops.errors import MoorageError
from moorage.ops.gateway import streams
from moorage.ops.gateway.app import Gateway
from moorage.ops.gateway.browsers import Browsers
from moorage.ops.gateway.commands import ask
from moorage.ops.gateway.framing import MAX_MESSAGE_BYTES
from moorage.ops.gateway.indexer import Indexer
from moorage.ops.gateway.services import Services
from moorage.ops.host.leftovers import has_kept_agents
from moorage.ops.hub import Hub
from moorage.ops.live_config import LiveConfig
from moorage.ops.metrics import Metrics
from moorage.ops.notifying.notifier import Notifier
from moorage.ops.protocol import HostDescription, Trouble
from moorage.ops.workers import Worker
from moorage.storage import log, queries
from moorage.storage.errors import DamagedError
from moorage.storage.folder import DataFolder, set_aside, write_private
from moorage.storage.log import Change
from moorage.storage.schema import SESSIONS
from moorage.storage.store import Store
from moorage.storage.views import is_only_streaming

logger = logging.getLogger(__name__)

SHUTDOWN_TIMEOUT_S = 30
FAREWELL_TIMEOUT_S = 2
WATCH_EVERY_S = 1
WANTED_OPEN_FILES = 8192
# Up to here a message that is too large is read and refused. Beyond, its socket is closed.
MAX_SOCKET_MESSAGE_BYTES = 4 * MAX_MESSAGE_BYTES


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
    settings = LiveConfig(folder.config, folder.last_good_config, or_copy=only_to_stop)
    config = settings.current()
    if config.cluster.address and not configuration.has_ray():
        raise MoorageError(f"config.toml names a cluster. {configuration.NO_RAY}")
    listen = config.host if listen is None else listen
    with folder.held():
        token = _token(folder)
        logs.configure(config.log_format, config.log_level, [token, *_secrets(config)])
        listener = _listen(listen, config.port if port is None else port, any_port_if_taken)
        with listener, Store(folder.log) as store:
            # Only a host that was killed leaves this file behind.
            after: Outage = "crash" if folder.endpoint.exists() else "stop"
            set_aside(folder.endpoint)
            _allow_more_files()

            async def run() -> None:
                url = base_url(config.public_url, listener)
                await Host(folder, settings, store, listen, url, token, after).run(
                    listener, on_ready
                )

            try:
                asyncio.run(run())
            finally:
                set_aside(folder.endpoint)


def _secrets(config: Config) -> list[str]:
    environments = (os.environ, *(agent.env for agent in config.agents.values()))
    of_agents = (secret for environment in environments for secret in secrets_in(environment))
    return [*of_agents, *config.notifications.urls]


def _listen(host: str, port: int, any_port_if_taken: bool) -> socket.socket:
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
        return _listen(host, 0, False)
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


def _netloc(address: str, port: int) -> str:
    return f"[{address}]:{port}" if ":" in address else f"{address}:{port}"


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


def _serves(change: Change) -> bool:
    """A reviewer's last turn ends as it is being released."""
    before = change.before.state
    return before.duty is not None or before.process.stop_reason == "cancel"


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # the host has its own use for them


class Host:
    def __init__(
        self,
        folder: DataFolder,
        settings: LiveConfig,
        store: Store,
        listen: str,
        base_url: str,
        token: str,
        after: Outage,
    ) -> None:
        loop = asyncio.get_running_loop()
        hub = Hub(loop)
        self._settings, config = settings, settings.current()
        site = settings.site(dict(os.environ), folder.runs)
        self._cluster = cluster = Cluster(config)
        metrics = Metrics(store, configuration.agents(config), config.stall_seconds)
        metrics.is_ready = lambda: self._why_not_ready() is None

        def publish(key: str, change: Change) -> None:
            assert change.commit is not None
            metrics.committed(key, change)
            identity = change.state.identity
            if config.guardian.recorded_items and identity.is_reviewer and _serves(change):
                hub.relay(streams.reviewer_frames(self._runtime, change))
            if identity.placement and not is_only_streaming(change.commit):
                cluster.hear(key, change.state)
            hub.publish(key, change.commit)
            indexer.hear(change.commit)

        self._runtime = Runtime(
            loop, folder, store, site, cluster, config, token, publish, metrics, after
        )
        self._listen = listen
        reader = Worker("moorage.ops.console.reading")
        indexer = Indexer(reader, folder.path)
        self._notifier = Notifier(store, config, hub, metrics)
        self._writer = Writer(store, config.operations_per_client, metrics)
        self._writer.launch()
        supervisor = Supervisor(self._runtime, self._writer)
        self._supervisor, toolbox = supervisor.launch(), supervisor.toolbox.ref
        self._surveyor = None
        if config.cluster.address:
            metrics.registry.register(Gauges(cluster))
            self._surveyor = Surveyor(cluster, config.cluster, folder, self._unload)
        self._stop: asyncio.Future[bool] = loop.create_future()
        self._attached = self._warned = False
        self._services = services = Services(
            self._runtime,
            config,
            hub,
            self._supervisor,
            toolbox,
            metrics,
            cluster,
            Browsers(folder.browsers, token, self._runtime.now_ms),
            indexer,
            Worker("moorage.ops.console.rendering"),
            reader,
            base_url,
            self._describe,
            self._request_stop,
        )
        self._gateway = Gateway(services, listen, self._why_not_ready)

    def _unload(self, key: str) -> None:
        self._supervisor.tell(Route(key, GiveWay(Future())))

    def _why_not_ready(self) -> str | None:
        if self._stop.done():
            return "shutting down"
        return self._writer.trouble if self._attached else "attaching to agents"

    def _describe(self) -> HostDescription:
        found = {"store": self._writer.trouble, "settings": self._settings.trouble()}
        for name, member in self._cluster.members.items():
            if member.state == "up" and member.trouble:
                found[f"node {name}"] = f"On node {name}: {member.trouble}"
        troubles = tuple(Trouble(subject, text) for subject, text in found.items() if text)
        return configuration.described(self._settings.current(), troubles)

    def _request_stop(self, keep_agents: bool) -> None:
        if not self._stop.done():
            self._stop.set_result(keep_agents)

    def _on_interrupt(self) -> None:
        with self._runtime.store.read() as txn:
            active = sum(row.summary.session.status.type == "active" for row in queries.awake(txn))
        if active and not self._warned:
            self._warned = True
            logger.warning("Agents at work: %d. Press Ctrl-C again to stop them too.", active)
        else:
            self._request_stop(False)

    async def run(self, listener: socket.socket, on_ready: Callable[[Endpoint], None]) -> None:
        loop = self._runtime.loop
        loop.add_signal_handler(signal.SIGINT, self._on_interrupt)
        loop.add_signal_handler(signal.SIGTERM, self._request_stop, True)
        loop.add_signal_handler(signal.SIGQUIT, self._request_stop, False)
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
            loop.add_signal_handler(signal.SIGHUP, self._request_stop, True)
        server = _Server(
            uvicorn.Config(
                self._gateway.app,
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
        endpoint = self._endpoint(listener)
        self._notifier.start(self._services.base_url)
        waking = self._wake_sessions()
        serving = asyncio.create_task(server.serve([listener]))
        await asyncio.wait([waking, self._stop], return_when=asyncio.FIRST_COMPLETED)
        if not self._stop.done():
            self._attached = True
            gc.freeze()  # what is loaded by now stays, and need not be searched again
            self._tidying = asyncio.create_task(asyncio.to_thread(self._remove_stray_files))
        await self._keep_watch(endpoint, on_ready)
        drained = await self._stop_sessions(keep_agents=await self._stop)
        if self._surveyor:
            leave = Leave(await self._stop, Future())
            self._surveyor.ref.tell(leave)
            await asyncio.wrap_future(leave.done)
        await self._gateway.end_subscriptions(FAREWELL_TIMEOUT_S)
        server.should_exit = True
        async with self._services.renderer, self._services.reader:
            await asyncio.gather(serving, self._notifier.stop(), self._services.indexer.stop())
        self._supervisor.stop()
        self._writer.ref.stop()
        if not drained:
            cause = self._writer.trouble or "Some did not stop in time."
            raise MoorageError(f"Not every session's end was recorded. {cause}")
        if not has_kept_agents(self._runtime.folder):
            self._runtime.folder.last_good_config.unlink(missing_ok=True)

    async def _keep_watch(self, endpoint: Endpoint, on_ready: Callable[[Endpoint], None]) -> None:
        """Until the stop. An edit is noticed with nobody asking, and so is room for the address."""
        is_announced = False
        while not self._stop.done():
            await asyncio.to_thread(self._settings.trouble)
            if not is_announced and (is_announced := self._publish(endpoint)):
                on_ready(endpoint)
            await asyncio.wait([self._stop], timeout=WATCH_EVERY_S)

    def _publish(self, endpoint: Endpoint) -> bool:
        try:
            write_private(self._runtime.folder.endpoint, msgspec.json.encode(endpoint))
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            return False
        return True

    def _endpoint(self, listener: socket.socket) -> Endpoint:
        address, port = listener.getsockname()[:2]
        address = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
        return Endpoint(
            f"ws://{_netloc(address, port)}/rpc", self._runtime.token, os.getpid(), self._listen
        )

    def _wake_sessions(self) -> asyncio.Future[Any]:
        runtime = self._runtime
        with runtime.store.read() as txn:
            awake = [row.summary for row in queries.awake(txn)]
            for each in (each for each in awake if each.session.placement):
                key = each.session.session_id.lower()
                try:
                    self._cluster.hear(key, log.load(txn, key).state)
                except DamagedError:
                    self._cluster.spare(each.epoch)
        if self._surveyor:  # only now, or it would take every agent for one that is over
            self._surveyor.launch()
        current = {runtime.folder.runs / run_name(each.epoch, each.session.fence) for each in awake}
        epochs = {each.epoch for each in awake}
        # A host that died just after recording a child's end left its folder behind.
        for leftover in set(runtime.folder.runs.glob("*")) - current:
            is_check = "-check-" in leftover.name and leftover.name.partition("-")[0] in epochs
            if not (is_check or Run(leftover).is_kept()):
                Run(leftover).remove()
        keys = (each.session.session_id.lower() for each in awake)
        return asyncio.gather(*(ask(self._supervisor, key, Wake) for key in keys))

    def _remove_stray_files(self) -> None:
        """Those of sessions that a restore removed, or that were deleted just before a crash."""
        folder = self._runtime.folder
        for path in (*folder.frames.glob("*"), *folder.images.glob("*")):
            with suppress(DamagedError), self._runtime.store.read() as txn:
                if txn.get(SESSIONS, os.fsencode(path.name)) is None:
                    shutil.rmtree(path, ignore_errors=True)

    async def _stop_sessions(self, *, keep_agents: bool) -> bool:
        logger.info("Stopping; agents %s.", "keep running" if keep_agents else "are stopped too")
        self._writer.takes_last_room = not keep_agents
        reply: Future[list[Future[Any]]] = Future()
        self._supervisor.tell(ShutdownAll(keep_agents, reply))
        sessions = [asyncio.wrap_future(each) for each in await asyncio.wrap_future(reply)]
        return not sessions or not (await asyncio.wait(sessions, timeout=SHUTDOWN_TIMEOUT_S))[1]
