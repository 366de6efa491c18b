"""A real host, driven through the public protocol."""

from __future__ import annotations

import asyncio
import json
import signal
import subprocess
import sys
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from pathlib import Path

import psutil

from moorage.actors.machine.runs import Run
from moorage.events.model.items import Message, Status
from moorage.events.model.places import Placement
from moorage.events.model.settings import Settings
from moorage.ops.bench.driving import AGENT, Driver
from moorage.ops.bench.tally import Tally
from moorage.ops.client import Client, Update
from moorage.ops.endpoint import read_endpoint
from moorage.ops.errors import MoorageError
from moorage.storage.folder import DataFolder

STOP_PATIENCE_S = 60
_MOORAGE = (sys.executable, "-P", "-m", "moorage.ops.cli")


class HostedLane:
    def __init__(self, client: Client, session_id: str, updates: AsyncGenerator[Update]) -> None:
        self.client = client
        self.session_id = session_id
        self._updates = updates
        self._reached = 0  # the sequence of the last turn's last item

    async def turn(self, prompt: str, tally: Tally) -> None:
        await self.client.send(self.session_id, prompt)
        began_at, counted, has_ended = self._reached, dict[int, int](), False
        while not has_ended:
            update, now_ns = await anext(self._updates), time.monotonic_ns()
            for item in (each for each in update.items if each.sequence > began_at):
                self._reached = max(self._reached, item.sequence)
                if isinstance(item.body, Message) and item.body.role == "assistant":
                    text = item.body.text
                    tally.add(text[counted.get(item.sequence, 0) :], now_ns)
                    counted[item.sequence] = len(text)
                elif isinstance(item.body, Status) and item.body.turn_lifecycle:
                    has_ended = item.body.turn_lifecycle.state != "running"


class Hosted(Driver):
    name = "Moorage"

    def __init__(self, scratch: Path, config: str = "", store: Path | None = None) -> None:
        super().__init__(scratch)
        self.folder = DataFolder(self.root / "data")
        self.folder.create()
        self.folder.config.write_text(f"{config}\n[agents.bench]\ncommand = {json.dumps(AGENT)}\n")
        if store:
            self.folder.log.symlink_to(store)

    async def start(self) -> None:
        self.cleanup.callback(self._end_agents)
        serve = ("serve", "--port", "0", "--data", str(self.folder.path))
        self.server = await self.spawn((*_MOORAGE, *serve), piped=False)
        self.cleanup.push_async_callback(self._stop, self.server)
        while read_endpoint(self.folder) is None:
            if self.server.returncode is not None:
                raise MoorageError(f"The host did not start: {(self.root / 'output').read_text()}")
            await asyncio.sleep(0.005)

    async def _stop(self, server: asyncio.subprocess.Process) -> None:
        with suppress(ProcessLookupError, TimeoutError):
            server.send_signal(signal.SIGQUIT)
            await asyncio.wait_for(server.wait(), STOP_PATIENCE_S)

    def _end_agents(self) -> None:
        for run in self.folder.runs.glob("*"):
            Run(run).end(None)

    async def call(self, *command: str) -> tuple[float, str]:
        """Its time and its output."""
        began, pipe = time.perf_counter(), asyncio.subprocess.PIPE
        env = self.env | {"MOORAGE_DATA": str(self.folder.path)}
        process = await asyncio.create_subprocess_exec(
            *command, cwd=self.work, env=env, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe
        )
        output, errors = await process.communicate()
        if process.returncode:
            raise MoorageError(f"A command of the benchmark failed: {errors.decode()}")
        return time.perf_counter() - began, output.decode()

    async def cli(self, *words: str) -> tuple[float, str]:
        return await self.call(*_MOORAGE, *words)

    async def connect(self) -> Client:
        return await self.cleanup.enter_async_context(Client(self.folder.path, client_id="bench"))

    async def open(
        self,
        agent: str = "bench",
        settings: Settings | None = None,
        placement: Placement | None = None,
    ) -> HostedLane:
        client = await self.connect()
        made = await client.create(self.work, agent=agent, settings=settings, placement=placement)
        session_id = made.session_id
        updates = await self.cleanup.enter_async_context(aclosing(client.follow(session_id)))
        await anext(updates)
        return HostedLane(client, session_id, updates)

    def processes(self) -> list[psutil.Process]:
        return super().processes() + self.keepers()

    def keepers(self) -> list[psutil.Process]:
        """A keeper is nobody's child, but works in its run's folder."""
        everyone = psutil.process_iter(["cwd"])
        runs = f"{self.folder.runs}/"
        return [each for each in everyone if (each.info["cwd"] or "").startswith(runs)]
