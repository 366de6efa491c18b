"""All kinds of agent at work, clients that come and go, and a kill of the host every two minutes.

    python -m tests.bench.soak [MINUTES]

It needs `make agents`. It exits 1 if anything is lost, doubled or left behind.
"""

import asyncio
import itertools
import random
import sys
import tempfile
import time
from collections import Counter
from contextlib import aclosing, suppress
from pathlib import Path

import psutil

from moorage.ops.bench.agent import chunk
from moorage.ops.bench.driving import AGENT, private_bytes
from moorage.ops.bench.hosted import HostedLane
from moorage.ops.bench.tally import Tally
from moorage.ops.client import Client
from moorage.ops.scripted.model import ScriptedModel
from moorage.ops.scripted.steps import Say, Shell
from tests.support import agents
from tests.support.host import Host
from tests.support.replays import check_every_session

KILL_EVERY_S = 120
CHUNKS, RATE = 150, 25
LANES = (*agents.NAMES, "bench", "bench", "bench", "bench")
CLEAR_EVERY_TURNS = 10


class Soak:
    def __init__(self, root, minutes):
        self.root = root
        self.ends_at = time.monotonic() + 60 * minutes
        self.counts, self.sent = Counter(), {}
        self.chance = random.Random(1)

    def script(self, request):
        def slowly():
            for number in range(CHUNKS):
                time.sleep(1 / RATE)
                yield chunk(number)

        word = request.user_texts[-1].split()[-1]
        noting = Shell(f"echo {word} >> {self.root}/work/marks", ask="to note it")
        return [Say(slowly()) if request.tool_outputs else noting]

    def client(self):
        return Client(self.host.data, client_id="soak", reconnect_seconds=120)

    async def work(self, agent):
        async with self.client() as client:
            async with self.gate:  # two OpenCodes that set up one new home can lock each other out
                session_id = (await client.create(self.host.work, agent=agent)).session_id
            sent = self.sent[session_id] = (agent, [])
            async with aclosing(client.follow(session_id)) as updates:
                lane = HostedLane(client, session_id, updates)
                while time.monotonic() < self.ends_at:
                    sent[1].append(f"stream {CHUNKS} {RATE} {session_id[:8]}-{len(sent[1])}")
                    await asyncio.wait_for(lane.turn(sent[1][-1], tally := Tally(CHUNKS)), 300)
                    self.counts.update(turns=1, chunks=CHUNKS, faults=tally.faults)
                    if len(sent[1]) % CLEAR_EVERY_TURNS == 0:
                        await client.clear(session_id)  # or the agents' own memory would grow
                    await asyncio.sleep(self.chance.uniform(0, 1 if agent == "bench" else 8))

    async def approve(self):
        async with self.client() as client:
            async for _ in client.changes():
                for prompt in await client.approvals():
                    await client.respond(prompt, "accept")
                    self.counts.update(approvals=1)

    async def come_and_go(self):
        for visit in itertools.count():
            await asyncio.sleep(1)
            with suppress(TimeoutError):
                async with self.gate, self.client() as client, asyncio.timeout(1):
                    self.counts.update(visits=1)
                    async with aclosing(client.follow(self.chance.choice(list(self.sent)))) as own:
                        async for _ in own:
                            pass
            if visit % 10 == 0:
                async with self.gate, self.client() as client:
                    session_id = (await client.create(self.host.work, agent="bench")).session_id
                    await client.send(session_id, "stream 5 0")
                    await client.wait(session_id)
                    await client.delete(session_id)

    def sample(self):
        host, keepers = psutil.Process(self.host.process.pid), self.host.processes("keeper.py")
        return (
            round(private_bytes(host) / 2**20, 1),
            host.num_threads(),
            host.num_fds(),
            round(sum(map(private_bytes, keepers)) / 2**20, 1),
            sum(each.num_fds() for each in keepers),
            len(keepers),
            len(self.host.processes()),
        )

    async def kill_now_and_then(self):
        print("life: the host's MiB, threads, descriptors; keepers' MiB, descriptors, count; all")
        for life in itertools.count(1):
            samples = []
            for _ in range(2):
                await asyncio.sleep(KILL_EVERY_S / 2 - 1)
                async with self.gate:
                    samples.append(self.sample())
            print(life, *samples, dict(self.counts), flush=True)
            async with self.gate:  # only since a new client does not wait for a host
                self.host.kill()
                await asyncio.sleep(self.chance.uniform(0, 2))
                await asyncio.to_thread(self.host.start)
            self.counts.update(kills=1)

    async def run(self):
        self.gate = asyncio.Lock()
        async with asyncio.TaskGroup() as group:
            lanes = [group.create_task(self.work(agent)) for agent in LANES]
            await asyncio.sleep(5)
            others = (self.approve(), self.come_and_go(), self.kill_now_and_then())
            others = list(map(group.create_task, others))
            await asyncio.wait(lanes)
            async with self.gate:
                for each in others:
                    each.cancel()

    def check(self):
        host, words = self.host, []
        for session_id, (agent, sent) in self.sent.items():
            words += [] if agent == "bench" else [each.split()[-1] for each in sent]
            outcomes = [turn.outcome for turn in host.turns(session_id)]
            assert host.said(session_id, "user") == sent, agent
            assert outcomes == ["success"] * len(sent), (agent, Counter(outcomes))
            for text in host.said(session_id):
                (tally := Tally(CHUNKS)).add(text, 0)
                assert tally.faults == 0, agent
        assert sorted((host.work / "marks").read_text().split()) == sorted(words)
        assert self.counts["faults"] == 0
        host.stop()
        assert (host.processes(), "Traceback" in host.output) == ([], False)
        check_every_session(host.data / "log")
        print(f"Nothing was lost, and each of {len(words)} commands ran once.", dict(self.counts))


def main(minutes):
    with tempfile.TemporaryDirectory() as root:
        soak = Soak(Path(root).resolve(), minutes)
        with ScriptedModel(soak.script) as model:
            host = soak.host = Host(soak.root, model.codex_config())
            host.model_url, config = model.url, f"[agents.bench]\ncommand = {list(AGENT)}\n"
            for name in agents.NAMES[1:]:
                agents.set_up(host, name)
                config += host.more_config
            host.more_config = config
            try:
                host.start("")
                asyncio.run(soak.run())
                soak.check()
            finally:
                print(
                    *(line for line in host.output.splitlines() if '"info"' not in line), sep="\n"
                )
                host.close()


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 30)
