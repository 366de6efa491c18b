"""Hundreds of sessions that all stream at once, beside the same agents with no host."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Sequence

from moorage.actors.tuning import Tuning
from moorage.ops.bench.driving import Direct, Driver, Lane
from moorage.ops.bench.figures import OURS, Bench, Figure, Target, figure
from moorage.ops.bench.hosted import Hosted
from moorage.ops.bench.overload import approval_ms
from moorage.ops.bench.streaming import RATE, STARTS_PER_S, paced, warm_lanes
from moorage.ops.bench.tally import percentile

ON_TIME_MS = 2.5 * Tuning().coalesce_ms
SATURATION_STEP, MOST_SESSIONS = 50, 600
ASK_EVERY_S = 1


async def _p99_ms(bench: Bench, driver: Driver, lanes: Sequence[Lane]) -> float:
    """Each has so many chunks that all of them stream together for 10 s."""
    if not driver.has_chorus:
        await driver.start_chorus()
    count = bench.size(RATE * (10 + len(lanes) // STARTS_PER_S), 20)
    return percentile(await paced(bench, driver, lanes, count), 99)


async def _with_approvals(bench: Bench, host: Hosted, lanes: Sequence[Lane]) -> tuple[float, float]:
    """The delay of the chunks, and of the slowest approval that another session asks for."""
    client = await host.connect()
    asker = (await client.create(host.work, agent="bench")).session_id
    streaming, asked = asyncio.create_task(_p99_ms(bench, host, lanes)), list[float]()
    while not (asked and streaming.done()):
        asked.append(await approval_ms(bench, client, asker))
        await asyncio.wait([streaming], timeout=ASK_EVERY_S)
    return streaming.result(), max(asked)


async def crowd(bench: Bench) -> list[Figure]:
    on_time, most = bench.size(200, 3), bench.size(300, 5)
    async with Hosted(bench.scratch) as host:
        lanes = await warm_lanes(bench, host, on_time)
        first = {OURS: await _p99_ms(bench, host, lanes)}
        lanes += await warm_lanes(bench, host, most - on_time)
        late_ms, asked_ms = await _with_approvals(bench, host, lanes)
    async with Direct(bench.scratch) as direct:
        lanes = await warm_lanes(bench, direct, most)
        first[direct.name] = await _p99_ms(bench, direct, lanes[:on_time])
        second = {OURS: late_ms, direct.name: await _p99_ms(bench, direct, lanes)}
    soon = Target("at most", 1000)
    return [
        figure(f"Chunk delay, {on_time} sessions, p99", "ms", first, Target("at most", ON_TIME_MS)),
        figure(f"Chunk delay, {most} sessions, p99", "ms", second),
        figure(f"The slowest approval beside {most} sessions", "ms", {OURS: asked_ms}, soon),
    ]


async def saturation(bench: Bench) -> list[Figure]:
    """Adds sessions until their chunks come late. The agents and the client need the cores too."""
    figures, lanes, on_time = [], list[Lane](), 0
    async with Hosted(bench.scratch) as host:
        while on_time == len(lanes) < bench.size(MOST_SESSIONS, 2):
            lanes += await warm_lanes(bench, host, bench.size(SATURATION_STEP, 2))
            before_s, began = host.cpu_s(), time.perf_counter()
            p99 = await _p99_ms(bench, host, lanes)
            cores = (host.cpu_s() - before_s) / (time.perf_counter() - began)
            figures += [figure(f"{len(lanes)} sessions: delay, p99", "ms", {OURS: p99})]
            figures += [figure(f"{len(lanes)} sessions: CPU", "cores", {OURS: cores})]
            on_time = len(lanes) if p99 <= ON_TIME_MS else on_time
    return [*figures, figure("Streaming within 2.5 windows", "sessions", {OURS: on_time})]
