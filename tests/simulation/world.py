"""One seeded run of the real actors, codec, deciders and store.

Each step hands one message to one actor, or moves an agent, a client, a subscriber or the clock, or
injects a fault. The keeper, its socket and Codex are models. A *story* says what clients and agents
do, and checks what came of it.
"""

import random
from collections import Counter
from types import SimpleNamespace

from moorage.actors.codecs.codec import Launch
from moorage.actors.machine.launcher import Agent
from moorage.actors.provider import actor as provider
from moorage.actors.runtime import actor as base
from moorage.actors.runtime import stream, timers
from moorage.actors.session import actor as session
from moorage.actors.session import announcer
from moorage.actors.task_tools import changing, reading, toolbox
from moorage.actors.tuning import Tuning
from moorage.storage.store import Store
from tests.simulation import goals, logs
from tests.simulation.books import Books
from tests.simulation.clients import Clients
from tests.simulation.host import Host, HostDied
from tests.simulation.keeper import Pipe
from tests.simulation.node import Node
from tests.support.rig import START_MS

HOUR_MS = 3_600_000


class BrokenInvariantError(AssertionError):
    def __init__(self, invariant, seed, detail):
        super().__init__(f"seed {seed} breaks: {invariant}. {detail}")
        self.invariant = invariant


def install(monkeypatch):
    """Takes threads, sockets and the clock away from the actors."""
    clock = SimpleNamespace(
        monotonic=lambda: World.current.monotonic, time_ns=lambda: World.current.books.next("")
    )
    for module in (base, stream, session, provider, timers, toolbox, reading, changing):
        monkeypatch.setattr(module, "time", clock)
    monkeypatch.setattr(base.Actor, "launch", lambda actor: World.current.host.adopt(actor))
    monkeypatch.setattr(provider, "KeeperPipe", Pipe)
    monkeypatch.setattr(announcer.logger, "disabled", True)


class World:
    current = None

    def __init__(self, story, seed, path):
        World.current = self
        self.seed, self.path, self.chance = seed, path, random.Random(seed)
        self.store = Store(path, sync=False, map_bytes=2**24)
        self.books, self.goals, self.faults = Books(), goals.Books(), Counter()
        self.monotonic, self.now_ms = 1000.0, START_MS
        self.calm = True
        # Some runs are nearly smooth and get far; others stumble at every turn.
        self.roughness = self.chance.choice([0.3, 1, 3])
        self.settings = Tuning()
        launcher = SimpleNamespace(
            remember=lambda *_: None,
            plan=lambda *_: Launch((), {}),
            first_start=lambda _: (None, True),
            likely_secrets=lambda _: [],
            settings=lambda: self.settings,
            agent=Agent,
            launch_env=lambda *_: None,
            environment=lambda *_: {},
        )
        # In one run of four the sessions are on a node, which can be full or away.
        self.node = Node(self, launcher, is_remote=seed % 4 == 3)
        self.host, self.clients = Host(self), Clients(self)
        self.story = story(self)

    def check(self, holds, invariant, detail=""):
        if not holds:
            raise BrokenInvariantError(invariant, self.seed, detail)

    def fault(self, name, probability):
        happens = not self.calm and self.chance.random() < probability * self.roughness
        self.faults[name] += happens
        return happens

    def run(self):
        with self.store:
            self._start_host()
            self.story.play()
            logs.check_replay(self)
            logs.check_rebuild(self)
        return self.faults

    def go_on(self, steps):
        self.calm = False
        for _ in range(steps):
            self.step()

    def calm_down(self):
        self.calm, self.host.disk_full = True, False
        self.node.is_away = self.node.is_full = False

    def committed(self, change, written):
        self.story.committed(change)

    def pass_time(self):
        """To the next timer, however much else is waiting."""
        at, actor = self.host.next_timer()
        if actor:
            step_s = max(0, at - self.monotonic) + 0.001
            self.monotonic, self.now_ms = self.monotonic + step_s, self.now_ms + int(step_s * 1000)
            self.host.wake(actor)

    def step(self):
        """False when there was nothing to do but let time pass."""
        self.now_ms += 1
        actions = self._actions()
        try:
            if not self.calm:
                self._inject()
                self.story.move_clients(is_busy=bool(actions))
                actions = self._actions()
            if actions:
                self.chance.choice(actions)()
            elif not self.calm and self.chance.random() < 0.2:
                self.pass_time()
            self.clients.collect_replies()
            if self.host.has_stopped:
                raise HostDied
        except HostDied:
            self._start_host()
        self._check_safety()
        return bool(actions)

    def _actions(self):
        return self.host.actions() + self.node.actions()

    def _start_host(self):
        self.host.start()
        self.story.host_started()
        self.clients.reconnect()

    def _inject(self):
        host, living = self.host, self.node.living()
        if self.fault("host crash between steps", 0.006):
            raise HostDied
        if not host.farewell and self.fault("host stop", 0.002):
            host.stop(keep_agents=self.chance.random() < 0.5)
        if living and self.fault("agent crash", 0.003):
            self.chance.choice(living).agent_exits(-9)
        elif living and self.fault("keeper crash", 0.001):
            self.chance.choice(living).kill()
        self.story.inject()
        self.node.inject()
        if self.fault("clock step", 0.005):
            self.now_ms += self.chance.choice([-2, -1, 1, 25]) * HOUR_MS
        if self.fault("early deadline", 0.003):
            self.pass_time()
        host.disk_full = (
            self.chance.random() < 0.85 if host.disk_full else self.fault("full disk", 0.003)
        )

    def _check_safety(self):
        books = self.books
        twice = [each for each, n in (*books.heard.items(), *books.answers.items()) if n > 1]
        self.check(not twice, "nothing reaches the agent twice", twice)
        self.check(not books.overlapping_starts, "no turn is started during another")
