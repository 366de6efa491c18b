"""Kills of the host at random moments, amid a mixed backlog on four real agents.

    python -m tests.proof.kills [--rounds 10] [--kills 100] [--seed 0]

It needs `make agents`. Each round has a host and checks of its own. It exits 1 if one finds a
fault, and keeps that round's files. The seed fixes the choices, but not the programs' timing.
"""

import argparse
import asyncio
import random
import shutil
import sys
import tempfile
import time
import traceback
from collections import Counter
from contextlib import suppress
from pathlib import Path
from unittest import mock

import psutil

from moorage.ops.client import transport
from tests.proof import site
from tests.proof.model import Model
from tests.proof.workload import Conversations, Tasks, Workload
from tests.support import agents

# From when a host is ready. A step in git begins afresh with each, so some must live long.
SHORT_LIFE_S, LONG_LIFE_S, LONG_SHARE = 0.45, (3, 7), 0.14
EARLY_SHARE = 0.1  # of the kills, which come while a host is still starting
# OpenCode takes ten times as long to start again as Codex.
VICTIMS = {"codex": 2, "claude": 3, "opencode": 2, "acp": 2}
KINDS = ("talk", "goal", "steered", "thread")


def lanes_of(seed):
    """From round to round, the Guardian and the task that is not on Codex move on."""
    others = agents.NAMES[1:]
    return (
        Conversations("codex", KINDS, is_guarded=False, rest_s=3),
        Conversations("codex", KINDS[::-1], is_guarded=True, rest_s=3),
        *(
            Conversations(name, KINDS, is_guarded=(seed + at) % 2 == 0, rest_s=8)
            for at, name in enumerate(others)
        ),
        Tasks(("codex",), rest_s=3),
        Tasks((others[seed % 3], *["codex"] * 5), rest_s=10),
    )


class Round:
    def __init__(self, host, model, seed, lanes):
        self.host, self.model, self.chance = host, model, random.Random(seed)
        self.workload = Workload(host, model, random.Random(seed), lanes)
        self.counts = self.workload.counts

    def play(self, kills, agent_kill_every):
        """The faults that it finds."""
        began = time.monotonic()
        self.host.start()
        self.start_s = time.monotonic() - began
        # Or the clients, which back off, would sleep through the whole life of most hosts.
        with mock.patch.object(transport, "MAX_DELAY_S", 0.1):
            asyncio.run(self.workload.run(self._kill(kills, agent_kill_every)))
        self.host.stop()
        return [*self.workload.faults, *site.faults_left(self.host)]

    async def _kill(self, kills, agent_kill_every):
        for number in range(1, kills + 1):
            is_early = number > 1 and self.chance.random() < EARLY_SHARE
            if is_early:
                # Most of a start goes into importing, when there is nothing to spoil.
                await asyncio.sleep(self.start_s * self.chance.uniform(0.7, 1))
            else:
                await asyncio.to_thread(self.host.wait_until_ready)
                await asyncio.sleep(self._life_s())
            is_agents_turn, goes_first = number % agent_kill_every == 0, self.chance.random() < 0.5
            if is_agents_turn and goes_first:
                self._kill_an_agent()
                await asyncio.sleep(self.chance.uniform(0, 0.5))
            self._kill_the_host()
            if is_agents_turn and not goes_first:
                self._kill_an_agent()
            self.host.spawn()
        await asyncio.to_thread(self.host.wait_until_ready)
        self.workload.ending.set()

    def _life_s(self):
        if self.chance.random() < LONG_SHARE:
            return self.chance.uniform(*LONG_LIFE_S)
        return self.chance.expovariate(1 / SHORT_LIFE_S)

    def _kill_the_host(self):
        assert self.host.process.poll() is None, self.host.output
        self.host.kill()
        facts = {each for state in site.awake_states(self.host) for each in site.under_way(state)}
        facts |= {"text streaming"} if self.model.streaming else set()
        if self.host.endpoint.get("pid") != self.host.process.pid:
            facts.add("the host's own start")
        self.counts.update(["kills of the host", *(f"kills amid {each}" for each in facts)])

    def _kill_an_agent(self):
        states = [each for each in site.awake_states(self.host) if each.exists]
        states = [each for each in states if each.process.phase != "none"]
        if not (busy := [each for each in states if each.is_at_work] or states):
            return
        (state,) = self.chance.choices(busy, [VICTIMS[each.identity.agent] for each in busy])
        part = self.chance.choice(("agent", "keeper"))
        if process := site.processes_of(self.host, state).get(part):
            with suppress(psutil.NoSuchProcess):
                process.kill()
                self.workload.killed[state.identity.session_id].append(state.process.fence)
                self.counts.update([f"kills of the {part} of {state.identity.agent}"])


def play_round(seed, kills, agent_kill_every):
    root, model, lanes = Path(tempfile.mkdtemp(prefix="kills-")), Model(), lanes_of(seed)
    with site.prepared(root, model, agents.NAMES) as host:
        played = Round(host, model, seed, lanes)
        try:
            faults = played.play(kills, agent_kill_every)
        except Exception:
            faults = [*played.workload.faults, traceback.format_exc()]
    if faults:
        print(*faults, f"Its files are in {root}.", sep="\n")
    else:
        shutil.rmtree(root)
    return played.counts, not faults


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--kills", type=int, default=100, help="of the host, in each round")
    parser.add_argument("--seed", type=int, default=0, help="of the first round")
    parser.add_argument("--agent-kill-every", type=int, default=12, help="kills of the host")
    options, total, failed = parser.parse_args(), Counter(), []
    for seed in range(options.seed, options.seed + options.rounds):
        began = time.monotonic()
        counts, has_passed = play_round(seed, options.kills, options.agent_kill_every)
        total.update(counts)
        failed += [] if has_passed else [seed]
        verdict, took_s = "passed" if has_passed else "FAILED", time.monotonic() - began
        print(f"Seed {seed} {verdict} in {took_s:.0f} s. So far:\n{site.tally(total)}", flush=True)
    sys.exit(f"These seeds failed: {failed}" if failed else 0)


if __name__ == "__main__":
    main()
