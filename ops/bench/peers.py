"""Two other hosts of ACP agents, each through its own public API. They need aiohttp."""

from __future__ import annotations

import asyncio
import itertools
import shlex
import socket
import time
import uuid
from contextlib import suppress
from pathlib import Path

import aiohttp
import msgspec

from moorage.ops.bench.driving import AGENT, HELLO, Driver, Json, Lane, chunk_in
from moorage.ops.bench.tally import Tally
from moorage.ops.errors import MoorageError

# One of them drops frames under load, and the end of a turn may be among those.
SILENCE_S = 15


class Peer(Driver):
    def __init__(self, scratch: Path, program: Path) -> None:
        super().__init__(scratch)
        self.program = str(program.absolute())

    async def serve(self, words: list[str], health: str) -> None:
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        address = ["--host", "127.0.0.1", "--port", str(port)]
        self.server = await self.spawn([self.program, *words, *address], piped=False)
        http = aiohttp.ClientSession(
            f"http://127.0.0.1:{port}",
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(),
            raise_for_status=True,
        )
        self.http = await self.cleanup.enter_async_context(http)
        while self.server.returncode is None:
            with suppress(aiohttp.ClientError):
                async with self.http.get(health):
                    return
            await asyncio.sleep(0.02)
        said = (self.root / "output").read_text(errors="replace")[-500:]
        raise MoorageError(f"{self.name} did not start: {said}")

    async def post(self, path: str, body: Json) -> Json:
        async with self.http.post(path, json=body) as reply:
            return msgspec.json.decode(await reply.read() or b"{}", type=Json)


class OpenHands(Peer):
    name = "OpenHands"

    async def start(self) -> None:
        unwanted = ("OH_ENABLE_VSCODE", "OH_PRELOAD_TOOLS", "OH_ENABLE_BROWSER")
        self.env |= dict.fromkeys(unwanted, "false") | {"OH_MAX_CONCURRENT_RUNS": "1000"}
        self.env |= {"LITELLM_LOCAL_MODEL_COST_MAP": "True"}
        await self.serve([], "/ready")

    async def open(self) -> Lane:
        asked: Json = {"agent": {"kind": "ACPAgent", "acp_command": AGENT}, "autotitle": False}
        asked |= {"workspace": {"working_dir": str(self.work)}, "stuck_detection": False}
        own_id = (await self.post("/api/conversations", asked))["id"]
        opening = self.http.ws_connect(f"/sockets/session/{own_id}", max_msg_size=0)
        return _OpenHandsLane(self, own_id, await self.cleanup.enter_async_context(opening))


class _OpenHandsLane:
    def __init__(self, peer: Peer, own_id: str, events: aiohttp.ClientWebSocketResponse) -> None:
        self._peer = peer
        self._path = f"/api/conversations/{own_id}/events"
        self._events = events

    async def turn(self, prompt: str, tally: Tally) -> None:
        message = {"role": "user", "content": [{"type": "text", "text": prompt}], "run": True}
        await self._peer.post(self._path, message)
        has_begun = False
        with suppress(TimeoutError):
            while True:
                frame = msgspec.json.decode(await self._events.receive_str(timeout=SILENCE_S))
                event = frame.get("event") or {}
                if frame.get("type") == "delta":
                    tally.add(frame["content"], time.monotonic_ns())
                elif event.get("key") == "execution_status":
                    if has_begun and event["value"] != "running":
                        return
                    has_begun = event["value"] == "running"


class SandboxAgent(Peer):
    name = "sandbox-agent"

    async def start(self) -> None:
        script = self.root / ".local/share/sandbox-agent/bin/agent_processes/mock-acp"
        script.parent.mkdir(parents=True)
        script.write_text(f"#!/bin/sh\nexec {shlex.join(AGENT)}\n")
        script.chmod(0o700)
        self.env |= {"SANDBOX_AGENT_REQUIRE_PREINSTALL": "1"}
        await self.serve(["server", "--no-token", "--no-telemetry"], "/v1/health")

    async def open(self) -> Lane:
        lane = _SandboxAgentLane(self)
        await lane.call("initialize", HELLO)
        events = self.http.get(lane.path, headers={"Accept": "text/event-stream"})
        lane.events = (await self.cleanup.enter_async_context(events)).content
        opened = await lane.call("session/new", {"cwd": str(self.work), "mcpServers": []})
        lane.session_id = opened["result"]["sessionId"]
        return lane


class _SandboxAgentLane:
    events: aiohttp.StreamReader
    session_id: str

    def __init__(self, peer: Peer) -> None:
        self._peer = peer
        self._ids = itertools.count(1)
        self.path = f"/v1/acp/{uuid.uuid4().hex}"

    async def call(self, method: str, params: Json, own_id: int | None = None) -> Json:
        frame = {"jsonrpc": "2.0", "id": own_id or next(self._ids), "method": method}
        return await self._peer.post(f"{self.path}?agent=mock", frame | {"params": params})

    async def turn(self, prompt: str, tally: Tally) -> None:
        params = {"sessionId": self.session_id, "prompt": [{"type": "text", "text": prompt}]}
        own_id = next(self._ids)
        reading = asyncio.create_task(self._read(own_id, tally))
        await self.call("session/prompt", params, own_id)
        with suppress(TimeoutError):
            await asyncio.wait_for(reading, SILENCE_S)

    async def _read(self, own_id: int, tally: Tally) -> None:
        async for line in self.events:
            if line.startswith(b"data:"):
                if (frame := msgspec.json.decode(line[5:])).get("id") == own_id:
                    return
                tally.add(chunk_in(frame), time.monotonic_ns())
