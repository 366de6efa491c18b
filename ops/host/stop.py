"""Stopping the host, from a signal to the last write."""

from __future__ import annotations

import asyncio
import logging
import signal
from concurrent.futures import Future
from typing import Any

import uvicorn

from moorage.actors.runtime.supervisor import ShutdownAll
from moorage.ops.cluster.reconciler import Leave
from moorage.ops.errors import MoorageError
from moorage.ops.host.leftovers import has_kept_agents
from moorage.ops.host.listening import FAREWELL_TIMEOUT_S
from moorage.ops.host.wiring import Host
from moorage.storage import queries

logger = logging.getLogger(__name__)

SHUTDOWN_TIMEOUT_S = 30  # with no session's end


def stop_on_signals(host: Host) -> None:
    runtime, request_stop = host.services.runtime, host.readiness.request_stop
    has_warned = False

    def on_interrupt() -> None:
        nonlocal has_warned
        with runtime.store.read() as txn:
            active = sum(row.summary.session.status.type == "active" for row in queries.awake(txn))
        if active and not has_warned:
            has_warned = True
            logger.warning("Agents at work: %d. Press Ctrl-C again to stop them too.", active)
        else:
            request_stop(False)

    loop = runtime.loop
    loop.add_signal_handler(signal.SIGINT, on_interrupt)
    loop.add_signal_handler(signal.SIGTERM, request_stop, True)
    loop.add_signal_handler(signal.SIGQUIT, request_stop, False)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        loop.add_signal_handler(signal.SIGHUP, request_stop, True)


async def shut_down(host: Host, server: uvicorn.Server, serving: asyncio.Task[None]) -> None:
    services, keep_agents = host.services, await host.readiness.stop
    lost = host.readiness.lost
    drained = bool(lost) or await _stop_sessions(host, keep_agents=keep_agents)
    if host.reconciler:
        leave = Leave(keep_agents, Future())
        host.reconciler.ref.tell(leave)
        await asyncio.wrap_future(leave.done)
    await host.gateway.end_subscriptions(FAREWELL_TIMEOUT_S)
    server.should_exit = True
    async with services.renderer, services.reader:
        await asyncio.gather(serving, host.notifier.stop(), services.indexer.stop())
    for actor in reversed(host.actors.values()):
        actor.ref.stop()
    if lost:
        raise MoorageError(
            f"The {lost[0]} actor failed; see the log above. The agents keep running, and the "
            "next host takes them over."
        )
    if not drained:
        cause = host.writer.trouble or "Some did not stop in time."
        raise MoorageError(f"Not every session's end was recorded. {cause}")
    if not has_kept_agents(services.runtime.folder):
        services.runtime.folder.last_good_config.unlink(missing_ok=True)


async def _stop_sessions(host: Host, *, keep_agents: bool) -> bool:
    logger.info("Stopping; agents %s.", "keep running" if keep_agents else "are stopped too")
    host.writer.takes_last_room = not keep_agents
    reply: Future[list[Future[Any]]] = Future()
    host.services.supervisor.tell(ShutdownAll(keep_agents, reply))
    left = {asyncio.wrap_future(each) for each in await asyncio.wrap_future(reply)}
    while left:
        done, left = await asyncio.wait(left, timeout=SHUTDOWN_TIMEOUT_S)
        if not done:
            return False
    return True
