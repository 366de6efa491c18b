"""What it costs to run an agent on a node of a cluster, and not on the host's own machine."""

from __future__ import annotations

import json
import secrets
import statistics
import sys
import tempfile
import time
from pathlib import Path

import psutil

from moorage.ops.bench import streaming
from moorage.ops.bench.driving import AGENT
from moorage.ops.bench.figures import OURS, Bench, Figure, figure
from moorage.ops.bench.hosted import Hosted, HostedLane
from moorage.ops.bench.tally import percentile
from moorage.ops.client import Placement
from moorage.ops.errors import MoorageError

HERE = "on the host's machine"
PLACEMENTS = {OURS: Placement(), HERE: Placement(("local",))}


def ray_environment(home: Path, temporary: str) -> dict[str, str]:
    """Keeps Ray on loopback, behind a token, and from calling out."""
    (home / "ray_bootstrap_config.yaml").write_text("{}")  # or it asks clouds where it runs
    quiet = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    token = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(16)}
    return quiet | token | {"RAY_TMPDIR": temporary}


def ray_command(**parameters: object) -> list[str]:
    return [sys.executable, "-P", "-m", "moorage.ops.bench.ray_node", json.dumps(parameters)]


class Clustered(Hosted):
    """With a head, and one more node that takes the agents."""

    async def start(self) -> None:
        # Its sockets' paths must be short.
        temporary = self.cleanup.enter_context(tempfile.TemporaryDirectory(dir="/tmp"))
        self.env |= ray_environment(self.root, temporary)
        address = await self._start_ray(num_cpus=0, node_name="head")
        await self._start_ray(gcs_address=address, num_cpus=1, node_name="node")
        agent = f"[agents.bench]\ncommand = {json.dumps(AGENT)}\n"
        cluster = f'[cluster]\naddress = "{address}"\ncpus = 0.01\nmemory_mib = 1\n'
        self._rest = agent + cluster
        self.configure("")
        await super().start()

    def configure(self, text: str) -> None:
        self.folder.config.write_text(f"{text}\n{self._rest}")

    async def restart(self, text: str) -> None:
        assert self.server is not None
        await self._stop(self.server)
        self.configure(text)
        await super().start()

    async def _start_ray(self, **parameters: object) -> str:
        node = await self.spawn(ray_command(**parameters), piped=True)
        assert node.stdout is not None
        if address := (await node.stdout.readline()).decode().strip():
            return address
        raise MoorageError(f"Ray did not start: {(self.root / 'output').read_text()[-500:]}")

    def driver(self) -> psutil.Process:
        assert self.server is not None
        children = psutil.Process(self.server.pid).children()
        return next(each for each in children if "cluster.driver" in " ".join(each.cmdline()))


async def _lanes(bench: Bench, host: Clustered, count: int) -> dict[str, list[HostedLane]]:
    lanes: dict[str, list[HostedLane]] = {name: [] for name in PLACEMENTS}
    for name in [*PLACEMENTS] * count:
        lanes[name].append(await host.open(placement=PLACEMENTS[name]))
        await streaming.stream(bench, host, lanes[name][-1], 1, 0)
    return lanes


def _both(work: str, unit: str, values: dict[str, float]) -> list[Figure]:
    added = {OURS: values[OURS] - values[HERE]}
    return [figure(f"On a node: {work}", unit, values), figure("  added by the node", unit, added)]


def _cpu_s(process: psutil.Process) -> float:
    return sum(process.cpu_times()[:2])


async def cluster(bench: Bench) -> list[Figure]:
    chunks, sessions, burst = bench.size(500, 20), bench.size(16, 1), bench.size(20_000, 2000)
    turns: dict[str, list[float]] = {name: [] for name in PLACEMENTS}
    single, many, rates, of_host, of_driver = (dict[str, float]() for _ in range(5))
    async with Clustered(bench.scratch) as host:
        lanes = await _lanes(bench, host, sessions)
        for name in [*PLACEMENTS] * bench.size(100, 3):
            began = time.perf_counter()
            await streaming.stream(bench, host, lanes[name][0], 1, 0)
            turns[name].append(1000 * (time.perf_counter() - began))
        assert host.server is not None
        measured = ((of_host, psutil.Process(host.server.pid)), (of_driver, host.driver()))
        for name, own in lanes.items():
            before_s = [_cpu_s(process) for _, process in measured]
            many[name] = percentile(await streaming.paced(bench, host, own, chunks), 99)
            for (into, process), began_s in zip(measured, before_s, strict=True):
                into[name] = (_cpu_s(process) - began_s) / (sessions * chunks) * 1000
            bursts = (streaming.stream(bench, host, own[0], burst, 0) for _ in range(3))
            rates[name] = burst / statistics.median([await streaming.timed(b) for b in bursts])
        await host.restart("coalesce_ms = 0")
        for name, own in (await _lanes(bench, host, 1)).items():
            single[name] = percentile(await streaming.paced(bench, host, own, chunks), 50)
    medians = {name: statistics.median(each) for name, each in turns.items()}
    return [
        *_both("a warm one-chunk turn", "ms", medians),
        *_both("chunk delay, window 0, p50", "ms", single),
        *_both(f"chunk delay, {sessions} sessions, p99", "ms", many),
        figure(f"On a node: a burst of {burst:,} chunks", "/s", rates),
        figure("On a node: the host's CPU per 1,000 chunks", "s", of_host),
        figure("On a node: its Ray driver's CPU per 1,000 chunks", "s", of_driver),
    ]
