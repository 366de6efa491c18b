"""What a long queue costs: to store it, to hold it, and to start its next task."""

from __future__ import annotations

import asyncio
import statistics
from itertools import pairwise
from pathlib import Path

from moorage.events.decider.queue.types import SlotFreed, SlotTaken
from moorage.events.model.tasks import MAX_TASKS
from moorage.ops.bench.figures import OURS, Bench, Figure, Target, figure
from moorage.ops.bench.hosted import Hosted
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


async def _idle_mib(bench: Bench, host: Hosted) -> float:
    await asyncio.sleep(0 if bench.small else SETTLE_S)
    return host.private_mib()


async def _night(bench: Bench, count: int, started: int) -> dict[str, float]:
    async with Hosted(bench.scratch) as host:
        who = ("-c", "user.name=Bench", "-c", "user.email=bench@example.invalid")
        await host.call("git", "init", "-q")
        await host.call("git", *who, "commit", "-q", "--allow-empty", "-m", "Start")
        file, client = host.root / "backlog.md", await host.connect()
        file.write_text(
            "".join(f"- Task {n}: stream 1 0, and {'mend the thing ' * 12}\n" for n in range(count))
        )
        await client.pause_queue()
        lists = [(await host.cli("ls"))[0] for _ in range(bench.size(5, 1))]
        found = {LS: statistics.median(lists), EMPTY: await _idle_mib(bench, host)}
        options = ("--agent", "bench", "--approvals", "never", "--parallel", "1")
        found["batch"], printed = await host.cli("batch", str(file), *options)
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
