"""A deaf subscriber, an agent that floods and a client that floods, beside a session that asks."""

from __future__ import annotations

import asyncio
import json
import time
from collections import Counter
from contextlib import aclosing

from websockets.asyncio.client import connect

from moorage.ops import protocol
from moorage.ops.bench.figures import OURS, Bench, Figure, Target, figure
from moorage.ops.bench.hosted import Hosted
from moorage.ops.bench.tally import Tally
from moorage.ops.client import Approval, Client, RefusedError
from moorage.ops.endpoint import read_endpoint

SENDERS = 128  # as many calls as a connection may have under way
ENDLESS = 10**9
ASK_EVERY_S = 0.25


async def _never_read(host: Hosted, session_id: str) -> None:
    endpoint = read_endpoint(host.folder)
    assert endpoint is not None
    socket = await connect(endpoint.url, max_size=None, proxy=None, ping_interval=None)
    host.cleanup.callback(socket.transport.abort)
    hello = {"clientId": "deaf", "authToken": endpoint.token}
    for method, params in (
        (protocol.INITIALIZE.name, hello | {"clientCapabilities": [protocol.STRUCTURED]}),
        (protocol.SUBSCRIBE.name, {"sessionId": session_id}),
    ):
        await socket.send(
            json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
        )
        await socket.recv()
    socket.transport.pause_reading()


async def _flood_with_output(client: Client, session_id: str, named: Counter[str]) -> None:
    """The host stops each such turn, so it is begun again."""
    while True:
        await client.send(session_id, f"stream {ENDLESS} 0")
        turn = (await client.wait(session_id)).turn
        named[f"Turns stopped as {turn and turn.error and turn.error.code}"] += 1


async def _flood_with_calls(client: Client, session_id: str, named: Counter[str]) -> None:
    while True:
        try:
            await client.send(session_id, "x" * 1000, queue=True)
        except RefusedError as error:
            named[f"Sends refused as {error.code}"] += 1


async def approval_ms(bench: Bench, client: Client, session_id: str) -> float:
    """From the agent's request to a client that waits for it."""
    async with aclosing(client.changes(session_id)) as changes:
        await anext(changes)
        await client.send(session_id, "ask", queue=True)
        prompt = await anext(each.approvals[0] async for each in changes if each.approvals)
    assert isinstance(prompt.body, Approval)
    (tally := Tally(1)).add(prompt.body.detail or "", time.monotonic_ns())
    bench.count(OURS, tally)
    await client.respond(prompt, "accept")
    return max(tally.delays_ms)


async def overload(bench: Bench) -> list[Figure]:
    named, samples = Counter[str](), list[tuple[float, float]]()
    async with Hosted(bench.scratch) as host:
        clients = [await host.connect() for _ in range(3)]
        flooder, sender, asker = [
            (client, (await client.create(host.work, agent="bench")).session_id)
            for client in clients
        ]
        calm_ms = max([await approval_ms(bench, *asker) for _ in range(5)])
        calm_mib = host.private_mib()
        await _never_read(host, flooder[1])
        await sender[0].send(sender[1], f"stream {ENDLESS} 1")
        floods = [_flood_with_calls(*sender, named) for _ in range(SENDERS)]
        tasks = list(map(asyncio.create_task, [_flood_with_output(*flooder, named), *floods]))
        try:
            until = time.monotonic() + bench.size(60, 1)
            # At least until both floods have met their limits.
            while time.monotonic() < until or min(len(samples), len(named)) < 2:
                await asyncio.sleep(ASK_EVERY_S)
                samples.append((await approval_ms(bench, *asker), host.private_mib()))
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
    delays, memory = zip(*samples, strict=True)
    half = len(memory) // 2
    slowest = {OURS: max(delays), "without overload": calm_ms}
    peaks = {OURS: max(memory[half:]), "first half": max(memory[:half]), "before": calm_mib}
    return [
        figure("Overload: the slowest approval", "ms", slowest, Target("at most", 1000)),
        figure("Overload: private memory, peak of the second half", "MiB", peaks),
        *(figure(f"Overload: {what}", "times", {OURS: count}) for what, count in named.items()),
    ]
