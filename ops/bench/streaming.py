"""The works that stream chunks, each on every driver in turn."""

from __future__ import annotations

import asyncio
import statistics
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from moorage.ops.bench.driving import Direct, Driver, Lane
from moorage.ops.bench.figures import Bench, Figure, Target, figure
from moorage.ops.bench.hosted import Hosted
from moorage.ops.bench.tally import Tally, percentile

T = TypeVar("T")

RATE = 50
STARTS_PER_S = 19  # which falls in step with neither the chunks nor the windows
PEER, RELAY = "OpenHands", "sandbox-agent"


async def on_each(bench: Bench, work: Callable[[Driver], Awaitable[T]]) -> dict[str, T]:
    results = {}
    own = (lambda: Hosted(bench.scratch), lambda: Direct(bench.scratch))
    for make in (*own, *bench.peers):
        async with make() as driver:
            results[driver.name] = await work(driver)
    return results


async def stream(bench: Bench, driver: Driver, lane: Lane, count: int, rate: int) -> Tally:
    how = " together" if driver.has_chorus and rate else ""
    await lane.turn(f"stream {count} {rate}{how}", tally := Tally(count))
    bench.count(driver.name, tally)
    return tally


async def warm_lanes(bench: Bench, driver: Driver, count: int) -> list[Lane]:
    lanes = []
    for _ in range(count):
        lanes.append(await driver.open())
        await stream(bench, driver, lanes[-1], 1, 0)
    return lanes


async def paced(bench: Bench, driver: Driver, lanes: Sequence[Lane], count: int) -> list[float]:
    """Every chunk's delay. The turns start one after another, as independent agents' would."""

    async def one(number: int, lane: Lane) -> Tally:
        await asyncio.sleep(number / STARTS_PER_S)
        return await stream(bench, driver, lane, count, RATE)

    tallies = await asyncio.gather(*(one(number, lane) for number, lane in enumerate(lanes)))
    return [delay for tally in tallies for delay in tally.delays_ms]


async def timed(work: Awaitable[object]) -> float:
    began = time.perf_counter()
    await work
    return time.perf_counter() - began


async def turn(bench: Bench) -> list[Figure]:
    async def work(driver: Driver) -> float:
        (lane,) = await warm_lanes(bench, driver, 1)
        turns = range(bench.size(100, 3))
        return 1000 * statistics.median(
            [await timed(stream(bench, driver, lane, 1, 0)) for _ in turns]
        )

    target = Target("at most", 0.12, PEER)
    return [figure("A warm one-chunk turn", "ms", await on_each(bench, work), target)]


async def cpu(bench: Bench) -> list[Figure]:
    sessions, count = bench.size(16, 2), bench.size(500, 20)

    async def work(driver: Driver) -> tuple[float, ...]:
        idle_mib = driver.private_mib()
        lanes = await warm_lanes(bench, driver, sessions)
        before_s = driver.cpu_s()
        delays = await paced(bench, driver, lanes, count)
        per_thousand = (driver.cpu_s() - before_s) / (sessions * count) * 1000
        added_mib = (driver.private_mib() - idle_mib) / sessions
        return per_thousand, percentile(delays, 99), idle_mib, added_mib

    results = await on_each(bench, work)

    def column(at: int) -> dict[str, float]:
        return {name: each[at] for name, each in results.items() if each[at]}

    beside_relay = Target("at most", 1.5, RELAY)
    return [
        figure(f"CPU per 1,000 chunks, {sessions} sessions", "s", column(0), beside_relay),
        figure(f"Chunk delay, {sessions} sessions, p99", "ms", column(1)),
        figure("Private memory, idle", "MiB", column(2), Target("at most", 80)),
        figure("Private memory for each live session", "MiB", column(3), Target("at most", 4)),
    ]


async def burst(bench: Bench) -> list[Figure]:
    count = bench.size(20_000, 2000)

    async def work(driver: Driver) -> float:
        (lane,) = await warm_lanes(bench, driver, 1)
        rounds = range(bench.size(3, 1))
        times = [await timed(stream(bench, driver, lane, count, 0)) for _ in rounds]
        return count / statistics.median(times)

    target = Target("at least", 1 / 2, Direct.name)
    return [figure(f"A burst of {count:,} chunks", "/s", await on_each(bench, work), target)]


async def delay(bench: Bench) -> list[Figure]:
    async def work(driver: Driver) -> float:
        lanes = await warm_lanes(bench, driver, 1)
        return percentile(await paced(bench, driver, lanes, bench.size(500, 20)), 50)

    values, target = await on_each(bench, work), Target("at most", 5, PEER)
    return [figure("Chunk delay, one session, p50", "ms", values, target)]
