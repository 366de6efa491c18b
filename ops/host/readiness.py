"""Whether the host can serve, what troubles it, and telling clients where it is."""

from __future__ import annotations

import asyncio
import errno
from collections.abc import Callable, Mapping
from typing import Any

import msgspec

from moorage.actors.runtime.actor import Actor
from moorage.actors.runtime.writer import Writer
from moorage.ops import config as configuration
from moorage.ops.cluster.placer import Cluster
from moorage.ops.endpoint import Endpoint
from moorage.ops.live_config import LiveConfig
from moorage.ops.live_rules import LiveRules
from moorage.ops.protocol import HostDescription, Trouble
from moorage.storage.folder import DataFolder, write_private

WATCH_EVERY_S = 1


class Readiness:
    def __init__(
        self,
        settings: LiveConfig,
        rules: LiveRules,
        writer: Writer,
        cluster: Cluster,
        actors: Mapping[str, Actor[Any]],
    ) -> None:
        self._actors = actors
        self._settings = settings
        self._rules = rules
        self._writer = writer
        self._cluster = cluster
        self.is_attached = False
        # Its result is whether to keep the agents.
        self.stop: asyncio.Future[bool] = asyncio.get_running_loop().create_future()

    def why_not_ready(self) -> str | None:
        if self.stop.done():
            return "shutting down"
        if down := self.lost or [name for name, each in self._actors.items() if each.is_down]:
            return f"the {down[0]} actor is down"
        return self._writer.trouble if self.is_attached else "attaching to agents"

    @property
    def lost(self) -> list[str]:
        """The actors that have ended. Only a new host can take their place."""
        return [name for name, each in self._actors.items() if not each.ref.is_alive()]

    def describe(self) -> HostDescription:
        found = {"store": self._writer.trouble, "settings": self._settings.trouble()}
        found["rules"] = self._rules.trouble()
        for name, member in self._cluster.members.items():
            if member.state == "up" and member.trouble:
                found[f"node {name}"] = f"On node {name}: {member.trouble}"
        troubles = tuple(Trouble(subject, text) for subject, text in found.items() if text)
        return configuration.described(self._settings.current(), troubles)

    def request_stop(self, keep_agents: bool) -> None:
        if not self.stop.done():
            self.stop.set_result(keep_agents)

    async def keep_watch(
        self, folder: DataFolder, endpoint: Endpoint, on_ready: Callable[[Endpoint], None]
    ) -> None:
        """Until the stop. An edit is noticed with nobody asking, and so is room for the address."""
        is_announced = False
        while not self.stop.done():
            await asyncio.to_thread(self._settings.trouble)
            await asyncio.to_thread(self._rules.trouble)
            if not is_announced and (is_announced := _publish(folder, endpoint)):
                on_ready(endpoint)
            await self.wait()

    async def wait(self, *others: asyncio.Future[Any]) -> None:
        """For a moment. A host that has lost an actor stops, and leaves its agents running."""
        awaited = [self.stop, *others]
        await asyncio.wait(awaited, timeout=WATCH_EVERY_S, return_when=asyncio.FIRST_COMPLETED)
        if self.lost:
            self.request_stop(True)


def _publish(folder: DataFolder, endpoint: Endpoint) -> bool:
    try:
        write_private(folder.endpoint, msgspec.json.encode(endpoint))
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        return False
    return True
