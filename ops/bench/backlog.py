"""What a long queue costs: to store it, to hold it, and to start its next task."""

from __future__ import annotations

import asyncio
import statistics
import sys
import time
from itertools import pairwise
from pathlib import Path

from moorage.events.decider.queue.types import SlotFreed, SlotTaken
from moorage.events.model.tasks import MAX_TASKS
from moorage.ops.bench.figures import OURS, Bench, Figure, Target, figure
from moorage.ops.bench.hosted import Hosted
from moorage.ops.errors import MoorageError
from moorage.storage import log, queries
from moorage.storage.store import Store

SHORT, EMPTY, LS = "with 100", "with none", "ls"
SETTLE_S = 2


async def backlog(bench: Bench) -> list[Figure]:
    count, started = bench.size(MAX_TASKS, 20), bench.size(40, 2)
    long = await _night(bench, count, started)
    short = await _night(bench, bench.size(100, 2), started)
    storing = {OURS: long["batch"], LS: long[LS]}
    memory = {OURS: long["memory"], EMPTY: long[EMPTY]}
    admitting = {OURS: long["next"], SHORT: short["next"]}
    return [
        figure(f"`batch` of {count:,} tasks", "s", storing, Target("at most", 100, LS)),
        figure("Memory while they wait", "MiB", memory, Target("at most", 1.5, EMPTY)),
        # The two are the same work, so the target allows only for noise.
        figure(
            "From a free slot to the next start", "ms", admitting, Target("at most", 1.25, SHORT)
        ),
    ]


async def _call(host: Hosted, *command: str) -> tuple[float, str]:
    began = time.perf_counter()
    pipe = asyncio.subprocess.PIPE
    env = host.env | {"MOORAGE_DATA": str(host.folder.path)}
    process = await asyncio.create_subprocess_exec(
        *command, cwd=host.work, env=env, stdin=asyncio.subprocess.DEVNULL, stdout=pipe, stderr=pipe
    )
    output, errors = await process.communicate()
    if process.returncode:
        raise MoorageError(f"A command of the benchmark failed: {errors.decode()}")
    return time.perf_counter() - began, output.decode()


async def _moorage(host: Hosted, *words: str) -> tuple[float, str]:
    return await _call(host, sys.executable, "-P", "-m", "moorage.ops.cli", *words)


async def _idle_mib(bench: Bench, host: Hosted) -> float:
    await asyncio.sleep(0 if bench.small else SETTLE_S)
    return host.private_mib()


async def _night(bench: Bench, count: int, started: int) -> dict[str, float]:
    async with Hosted(bench.scratch) as host:
        who = ("-c", "user.name=Bench", "-c", "user.email=bench@example.invalid")
        await _call(host, "git", "init", "-q")
        await _call(host, "git", *who, "commit", "-q", "--allow-empty", "-m", "Start")
        file, client = host.root / "backlog.md", await host.connect()
        file.write_text(
            "".join(f"- Task {n}: stream 1 0, and {'mend the thing ' * 12}\n" for n in range(count))
        )
        await client.pause_queue()
        lists = [(await _moorage(host, "ls"))[0] for _ in range(bench.size(5, 1))]
        found = {LS: statistics.median(lists), EMPTY: await _idle_mib(bench, host)}
        options = ("--agent", "bench", "--approvals", "never", "--parallel", "1")
        found["batch"], printed = await _moorage(host, "batch", str(file), *options)
        found["memory"] = await _idle_mib(bench, host)
        await client.resume_queue()
        ids = printed.split()[:started]
        await client.wait(ids[-1])
        await client.pause_queue()
    return found | {"next": _handover_ms(host.folder.log, ids)}


def _handover_ms(store_path: Path, session_ids: list[str]) -> float:
    """By the log: from the commit that frees the one slot to that which takes it."""
    with Store(store_path, readonly=True) as store, store.read() as txn:
        logs = (log.commits(txn, queries.need(txn, each).stream) for each in session_ids)
        times = [{type(e): commit.at for commit in own for e in commit.events} for own in logs]
    gaps = [after[SlotTaken] - before[SlotFreed] for before, after in pairwise(times)]
    return statistics.fmean(gaps)
