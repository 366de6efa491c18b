"""What every way of running the scripted agent has in common, and the way with no host."""

from __future__ import annotations

import asyncio
import itertools
import os
import sys
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import Any, Protocol, Self

import msgspec
import psutil

from moorage.ops.bench import agent
from moorage.ops.bench.tally import Tally

AGENT = (sys.executable, "-I", "-S", agent.__file__)
HELLO = {"protocolVersion": 1, "clientCapabilities": {}}
LEAVE_PATIENCE_S = 5
MAX_LINE_BYTES = 2**24

Json = dict[str, Any]


class Lane(Protocol):
    """One session, with one subscriber."""

    async def turn(self, prompt: str, tally: Tally) -> None: ...


class Driver(ABC):
    """In `async with`, it is running. It has a folder and a home of its own, and no keys."""

    name: str

    def __init__(self, scratch: Path) -> None:
        self.root = Path(tempfile.mkdtemp(dir=scratch))
        self.work = self.root / "work"
        self.work.mkdir()
        self.env = {"HOME": str(self.root), "PATH": os.defpath, "SHELL": "/bin/sh"}
        self.env |= {"LANG": "C.UTF-8", "DO_NOT_TRACK": "1"}
        self.ready_s, self.has_chorus = 0.0, False
        self.cleanup = AsyncExitStack()
        self.server: asyncio.subprocess.Process | None = None

    async def __aenter__(self) -> Self:
        began = time.perf_counter()
        try:
            await self.start()
        except BaseException:
            await self.cleanup.aclose()
            raise
        self.ready_s = time.perf_counter() - began
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.cleanup.aclose()

    @abstractmethod
    async def start(self) -> None: ...

    @abstractmethod
    async def open(self) -> Lane: ...

    async def spawn(self, command: Sequence[str], *, piped: bool) -> asyncio.subprocess.Process:
        with (self.root / "output").open("ab") as output:
            process = await asyncio.create_subprocess_exec(
                *command,
                stdin=asyncio.subprocess.PIPE if piped else asyncio.subprocess.DEVNULL,
                stdout=asyncio.subprocess.PIPE if piped else output,
                stderr=output,
                cwd=self.work,
                env=self.env,
                limit=MAX_LINE_BYTES,
                start_new_session=True,  # so that Ctrl-C leaves the cleaning up to this process
            )
        self.cleanup.push_async_callback(_end, process)
        return process

    async def start_chorus(self) -> None:
        command = (sys.executable, "-P", "-m", "moorage.ops.bench.chorus", agent.CHORUS)
        output = (await self.spawn(command, piped=True)).stdout
        assert output is not None
        self.has_chorus = bool(await output.readline())

    def processes(self) -> list[psutil.Process]:
        """All but the agents."""
        if self.server is None:
            return []
        server = psutil.Process(self.server.pid)
        return [each for each in (server, *server.children(True)) if not _is_agent(each)]

    def total(self, of: Callable[[psutil.Process], float]) -> float:
        total = 0.0
        for process in self.processes():
            with suppress(psutil.Error):
                total += of(process)
        return total

    def cpu_s(self) -> float:
        return self.total(lambda process: sum(process.cpu_times()[:2]))

    def private_mib(self) -> float:
        return self.total(private_bytes) / 2**20


def private_bytes(process: psutil.Process) -> int:
    """Without mapped files, whose pages the system can take back."""
    memory = process.memory_info()
    return int(memory.rss - getattr(memory, "shared", 0))


def _is_agent(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return agent.__file__ in process.cmdline()
    return True


async def _end(process: asyncio.subprocess.Process) -> None:
    if process.stdin:  # an agent that is asked to leave takes its own helpers along
        process.stdin.close()
        with suppress(TimeoutError):
            await asyncio.wait_for(process.communicate(), LEAVE_PATIENCE_S)
    family: list[psutil.Process] = []
    with suppress(psutil.Error):
        if process.returncode is None:
            family = [psutil.Process(process.pid)]
            family += family[0].children(True)
    for each in family:
        with suppress(psutil.Error):
            each.kill()
    await process.communicate()


def chunk_in(frame: Json) -> str:
    update = frame.get("params", {}).get("update", {})
    return str(update["content"]["text"]) if "content" in update else ""


class Piped:
    """JSON-RPC on a program's own standard input and output."""

    def __init__(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdin is not None
        assert process.stdout is not None
        self._input, self._output = process.stdin, process.stdout
        self._ids = itertools.count(1)
        self.session_id = ""

    def send(self, method: str, params: Json, **more: object) -> None:
        frame = {"jsonrpc": "2.0", "method": method, "params": params} | more
        self._input.write(msgspec.json.encode(frame) + b"\n")

    async def receive(self) -> Json:
        return msgspec.json.decode(await self._output.readline(), type=Json)

    async def call(self, method: str, params: Json, tally: Tally | None = None) -> Json:
        self.send(method, params, id=(own_id := next(self._ids)))
        while (frame := await self.receive()).get("id") != own_id:
            if tally:
                tally.add(chunk_in(frame), time.monotonic_ns())
        return dict(frame["result"])

    async def turn(self, prompt: str, tally: Tally) -> None:
        params = {"sessionId": self.session_id, "prompt": [{"type": "text", "text": prompt}]}
        await self.call("session/prompt", params, tally)


class Direct(Driver):
    name = "no host"

    async def start(self) -> None:
        pass

    async def open(self) -> Lane:
        lane = Piped(await self.spawn(AGENT, piped=True))
        await lane.call("initialize", HELLO)
        opened = await lane.call("session/new", {"cwd": str(self.work), "mcpServers": []})
        lane.session_id = opened["sessionId"]
        return lane
