"""Works that must not slow down more than they grow: stopping, checking out, and replaying."""

from __future__ import annotations

import asyncio
import statistics
import tempfile
import time
from pathlib import Path

from moorage.ops.bench import dry
from moorage.ops.bench.figures import OURS, Bench, Figure, Target, figure
from moorage.ops.bench.hosted import Hosted
from moorage.ops.errors import MoorageError
from moorage.storage import log
from moorage.storage.store import Store

STARTED_AT_ONCE, CHUNKS_PER_TURN, ROUNDS = 4, 250, 3


async def _stop_ms_each(bench: Bench, count: int) -> float:
    async with Hosted(bench.scratch) as host:
        client = await host.connect()
        for made in range(0, count, STARTED_AT_ONCE):
            more = range(min(STARTED_AT_ONCE, count - made))
            await asyncio.gather(*(client.create(host.work, agent="bench") for _ in more))
        took_s, _ = await host.cli("stop")
        if left := host.keepers():
            raise MoorageError(f"`moorage stop` has left {len(left)} keepers running.")
    return 1000 * took_s / count


async def stop(bench: Bench) -> list[Figure]:
    few, many = bench.size(100, 1), bench.size(1000, 2)
    values = {f"with {few}": await _stop_ms_each(bench, few)}
    values[OURS] = await _stop_ms_each(bench, many)
    linear = Target("at most", 1.25, f"with {few}")  # which allows only for noise
    return [figure(f"`stop` of {many:,} agents, for each", "ms", values, linear)]


async def worktrees(bench: Bench) -> list[Figure]:
    """A filter of git's makes each checkout slow, as one that downloads large files would."""
    slow_s, count = bench.size(8, 0), bench.size(10, 2)
    async with Hosted(bench.scratch) as host:
        (host.work / ".gitattributes").write_text("large filter=slow\n")
        (host.work / "large").write_text("text\n")
        for words in (
            ("init", "-q"),
            ("config", "filter.slow.smudge", f"sleep {slow_s}; cat"),
            ("add", "."),
            ("-c", "user.name=Bench", "-c", "user.email=b@example.invalid", "commit", "-m", "A"),
        ):
            await host.call("git", *words)

        async def until_answered(sessions: int) -> float:
            run = ("run", "stream 1 0", "--agent", "bench", "--worktree")
            began = time.perf_counter()
            await asyncio.gather(*(host.cli(*run) for _ in range(sessions)))
            return time.perf_counter() - began

        values = {"one": await until_answered(1), OURS: await until_answered(count)}
    work = f"{count} worktrees whose checkouts take {slow_s} s"
    return [figure(work, "s", values, Target("at most", 3, "one"))]


async def _replay_s(bench: Bench, turns: int) -> tuple[float, int]:
    """With the number of events in its session."""
    path = Path(tempfile.mkdtemp(dir=bench.scratch)) / "log"
    await asyncio.to_thread(dry.fill, path, 1, turns, CHUNKS_PER_TURN)
    with Store(path, readonly=True) as store, store.read() as txn:
        events = sum(len(commit.events) for commit in log.commits(txn, 1))
    down = Hosted(bench.scratch, store=path)
    times = [(await down.cli("replay", "stored-0", "--turn", "last"))[0] for _ in range(ROUNDS)]
    return statistics.median(times), events


async def replay(bench: Bench) -> list[Figure]:
    long_s, events = await _replay_s(bench, bench.size(3900, 5))
    short_s, _ = await _replay_s(bench, 3)
    values, work = {OURS: long_s, "of 3 turns": short_s}, f"The last turn of {events:,} events"
    return [figure(work, "s", values, Target("at most", 3, "of 3 turns"))]
