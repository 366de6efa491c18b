"""One host under a mixed backlog, which must not grow in anything but its record.

    python -m tests.proof.soak [--minutes 60]

It needs `make agents`. It exits 1 if anything leaks, or is lost, doubled or left behind.
"""

import argparse
import asyncio
import itertools
import os
import random
import shutil
import sys
import tempfile
import time
import traceback
from contextlib import aclosing, suppress
from pathlib import Path
from statistics import median

import psutil

from moorage.ops.bench.driving import private_bytes
from moorage.ops.bench.hosted import HostedLane
from moorage.ops.bench.tally import Tally
from moorage.ops.client import Client
from tests.proof import site
from tests.proof.kills import KINDS
from tests.proof.model import Model
from tests.proof.workload import PATIENCE_S, Conversations, Tasks, Workload

SETTINGS = 'frame_retention_mib = 0.25\n[retention]\nolder_than = "1m"'
LANES = (
    Conversations("codex", KINDS, is_guarded=False, rest_s=25, length=8),
    Conversations("codex", KINDS[::-1], is_guarded=True, rest_s=35, length=8),
    Conversations("claude", KINDS, rest_s=90, length=4),
    Tasks(("codex",), rest_s=50),
    Tasks(("codex",), rest_s=90),
)
STREAMS, CHUNKS, RATE = 3, 60, 20
SAMPLES = 360
MIB = 2**20
# By how much the last quarter's median may exceed the second's. The first quarter is warm-up.
# What a minute of retention holds at once varies, but is far less than an hour would pile up.
MAY_GROW = {
    "host MiB": 2,
    "host threads": 3,
    "host descriptors": 4,
    "keeper MiB": 0.5,
    "keeper descriptors": 0,
    "worktrees MiB": 0.5,
    "checkpoints MiB": 0.5,
    "frames MiB": 0.5,
    "runs MiB": 2,
}


def quarters(samples, name):
    size = len(samples) / 4
    parts = (samples[round(at * size) : round((at + 1) * size)] for at in range(4))
    return [median(sample[name] for sample in part) for part in parts]


def growth(samples):
    for name, allowed in MAY_GROW.items():
        _, second, _, last = quarters(samples, name)
        if last - second > allowed:
            yield f"{name} grew from {second:.2f} to {last:.2f}"


def mib_in(folder):
    blocks = 0
    for parent, _, names in os.walk(folder):
        for name in (".", *names):
            with suppress(FileNotFoundError):
                blocks += os.lstat(os.path.join(parent, name)).st_blocks
    return blocks * 512 / MIB


class Soak:
    def __init__(self, host, model, minutes):
        self.host, self.minutes, self.chance = host, minutes, random.Random(1)
        self.workload = Workload(host, model, self.chance, LANES)
        self.counts, self.faults = self.workload.counts, self.workload.faults
        self.ending, self.samples, self.streams = self.workload.ending, [], []

    def client(self):
        return Client(self.host.data, client_id="visitor", reconnect_seconds=0)

    async def beside(self):
        client = self.workload.client
        for _ in range(STREAMS):
            self.streams.append((await client.create(self.host.work, agent="bench")).session_id)
        state = next(e for e in site.awake_states(self.host) if e.identity.agent == "bench")
        keeper = site.processes_of(self.host, state)["keeper"]
        async with asyncio.TaskGroup() as group:
            for each in (*map(self.stream, self.streams), self.come_and_go(), self.watch(keeper)):
                group.create_task(each)

    async def stream(self, session_id):
        """One session, with one keeper and one subscriber, for the whole time."""
        async with self.client() as client, aclosing(client.follow(session_id)) as updates:
            lane = HostedLane(client, session_id, updates)
            while not self.ending.is_set():
                turn = lane.turn(f"stream {CHUNKS} {RATE}", tally := Tally(CHUNKS))
                await asyncio.wait_for(turn, PATIENCE_S)
                self.counts.update({"streamed turns": 1, "streamed chunks": CHUNKS})
                self.faults += [f"{tally.faults} chunks went wrong"] if tally.faults else []
                await self.workload.rest(5)

    async def come_and_go(self):
        for visit in itertools.count():
            if self.ending.is_set():
                return
            self.counts.update(["clients that came and went"])
            if visit % 5 == 0:
                await asyncio.to_thread(self.drop_off)
            async with self.client() as client:
                with suppress(TimeoutError):
                    async with (
                        aclosing(client.follow(self.chance.choice(self.streams))) as updates,
                        asyncio.timeout(3),
                    ):
                        async for _ in updates:
                            pass
                if visit % 10 == 0:
                    own = (await client.create(self.host.work, agent="bench")).session_id
                    await client.send(own, "stream 5 0")
                    await client.wait(own, timeout_seconds=PATIENCE_S)
                    await client.delete(own)
                    self.counts.update(["sessions deleted"])

    def drop_off(self):
        """With a subscription open, and no goodbye."""
        wire = self.host.wire()
        wire.call("subscribe", sessionId=self.streams[0])
        wire.socket.close_socket()
        self.counts.update(["clients that dropped off"])

    async def watch(self, keeper):
        began, host = time.monotonic(), psutil.Process(self.host.process.pid)
        for number in range(1, SAMPLES + 1):
            await asyncio.sleep(began + number * 60 * self.minutes / SAMPLES - time.monotonic())
            self.samples.append(self.sample(host, keeper))
            if number % (SAMPLES // 12) == 0:
                shown = ", ".join(f"{name} {each:.4g}" for name, each in self.samples[-1].items())
                print(f"{(time.monotonic() - began) / 60:.1f} min: {shown}", flush=True)
        self.counts["seconds of the host's CPU"] = round(sum(host.cpu_times()[:2]))
        self.ending.set()

    def sample(self, host, keeper):
        data = self.host.data
        return {
            "host MiB": private_bytes(host) / MIB,
            "host threads": host.num_threads(),
            "host descriptors": host.num_fds(),
            "keeper MiB": private_bytes(keeper) / MIB,
            "keeper descriptors": keeper.num_fds(),
            "worktrees MiB": mib_in(f"{data}-worktrees"),
            "checkpoints MiB": mib_in(data / "checkpoints"),
            "frames MiB": mib_in(data / "frames"),
            "runs MiB": mib_in(data / "run"),
            "diffs MiB": mib_in(data / "diffs"),
            "log MiB": mib_in(data / "log"),
        }

    def play(self):
        self.host.start()
        asyncio.run(self.workload.run(self.beside()))
        print("The median of each quarter:")
        for name in self.samples[0]:
            print(f"{name:>20}", *(f"{each:8.2f}" for each in quarters(self.samples, name)))
        self.faults += growth(self.samples)
        print(site.tally(self.counts), flush=True)
        self.host.stop()
        self.faults += site.faults_left(self.host)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=60)
    minutes, model = parser.parse_args().minutes, Model()
    root = Path(tempfile.mkdtemp(prefix="soak-"))
    with site.prepared(root, model, ("codex", "claude"), SETTINGS) as host:
        soak = Soak(host, model, minutes)
        try:
            soak.play()
        except Exception:
            soak.faults.append(traceback.format_exc())
    if soak.faults:
        sys.exit("\n".join([*soak.faults, f"Its files are in {root}."]))
    shutil.rmtree(root)
    print("Nothing grew, nothing was lost or doubled, and every log verifies.")


if __name__ == "__main__":
    main()
