"""One seeded run of the real actors, codec, deciders and store.

Each step hands one message to one actor, or moves an agent, a client, a subscriber or the clock, or
injects a fault. The agents, their keepers and git are models. A *story* says what clients and
agents do, and checks what came of it.
"""

import math
import os
import random
import shutil
import tempfile
import threading
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

from moorage.actors.provider import actor as provider
from moorage.actors.runtime import actor as base
from moorage.actors.runtime import admitter, commands, stream, timers
from moorage.actors.session import actor as session
from moorage.actors.session import announcer, importer, landing
from moorage.actors.task_tools import changing, reading, toolbox
from moorage.actors.tuning import GuardianSettings, Tuning
from moorage.events.decider.schema import State
from moorage.ops.gateway import commands as gateway_commands
from moorage.ops.gateway import creation, offloading
from moorage.ops.gateway.methods import cleanup
from moorage.ops.gateway.triggers import clock as watching
from moorage.ops.gateway.triggers import homes, hooks
from moorage.storage.store import Store
from tests.simulation import blocking, gateway, goals, runs, shortcuts, triggers
from tests.simulation.alarms import AlarmWatch
from tests.simulation.books import Books
from tests.simulation.clients import Clients
from tests.simulation.host import Host, HostDied
from tests.simulation.keeper import MODELS, Pipe
from tests.simulation.logs import Logs
from tests.simulation.node import Node
from tests.support.rig import START_MS

IN_MEMORY = "/dev/shm"
HOUR_MS = 3_600_000
OUTAGE_MS = HOUR_MS // 2  # less than keepers wait for a host


class BrokenInvariantError(AssertionError):
    def __init__(self, invariant, seed, detail):
        super().__init__(f"seed {seed} breaks: {invariant}. {detail}")
        self.invariant = invariant


def _install(monkeypatch):
    """Takes threads, sockets, chance and the clock away from the host."""
    clock = SimpleNamespace(
        monotonic=lambda: World.current.monotonic, time_ns=lambda: World.current.books.next("")
    )
    for module in (
        base,
        admitter,
        stream,
        session,
        provider,
        timers,
        toolbox,
        reading,
        changing,
        gateway_commands,
    ):
        monkeypatch.setattr(module, "time", clock)
    monkeypatch.setattr(base.Actor, "launch", lambda actor: World.current.host.adopt(actor))
    monkeypatch.setattr(provider, "KeeperPipe", Pipe)
    monkeypatch.setattr(commands, "select", runs)
    polling = SimpleNamespace(Event=blocking.PolledEvent, Lock=threading.Lock)
    monkeypatch.setattr(commands, "threading", polling)
    monkeypatch.setattr(landing, "threading", SimpleNamespace(Lock=gateway.Lock))
    monkeypatch.setattr(importer, "Future", blocking.PolledFuture)
    for module in (gateway_commands, cleanup, offloading, hooks, watching):
        monkeypatch.setattr(module, "asyncio", gateway.ASYNCIO)
    tokens = SimpleNamespace(token_hex=lambda: World.current.books.next("token-"))
    monkeypatch.setattr(gateway_commands, "secrets", tokens)
    monkeypatch.setattr(creation, "new_epoch", lambda: World.current.books.next("e-task"))
    monkeypatch.setattr(homes, "home_of", lambda *given: triggers.home_of(World.current, *given))
    for module in (announcer, hooks, landing):
        monkeypatch.setattr(module.logger, "disabled", True)


@contextmanager
def playground(monkeypatch):
    """Gives the function that plays a history to its end, and returns its world."""
    _install(monkeypatch)
    shortcuts.install(monkeypatch)
    with tempfile.TemporaryDirectory(dir=IN_MEMORY if os.path.isdir(IN_MEMORY) else None) as folder:

        def play(history):
            try:
                return World(history, Path(folder, "log")).run()
            except Exception as error:
                error.add_note(f"Seed {history.seed}: {history}.")
                raise
            finally:
                shortcuts.forget()
                shutil.rmtree(Path(folder, "log"))

        yield play


class World:
    current = None

    def __init__(self, history, path):
        World.current = self
        self.history, self.model, seed = history, MODELS[history.codec], history.seed
        self.seed, self.path, self.chance = seed, path, random.Random(seed)
        self.store = Store(path, sync=False, map_bytes=2**24)
        self.books, self.goals, self.faults = Books(), goals.Books(), Counter()
        self.steps, self.monotonic, self.now_ms = 0, 1000.0, START_MS
        self.latest_ms = START_MS  # that the wall clock has shown
        self.calm, self.struck, self._was_busy = True, 0, False
        # Some runs are nearly smooth and get far; others stumble at every turn.
        self.roughness = self.chance.choice([0.3, 1, 3])
        self.settings = Tuning(
            check_timeout_seconds=60,
            resume_after_usage_limit=True,
            guardian=GuardianSettings(agent="codex"),  # only that model can review
        )
        self.states = {}  # by address, as last committed
        self.logs, self.alarms, self._broken = Logs(self), AlarmWatch(self), None
        # In one run of four the sessions are on a node, which can be full or away.
        self.node = Node(self, is_remote=seed % 4 == 3)
        self.host, self.clients = Host(self), Clients(self)
        self.story = history.story(self)
        # A short one has its faults closer together.
        self.roughness /= self.story.smoothness * math.sqrt(history.length)

    def check(self, holds, invariant, detail=""):
        if not holds:
            self._broken = self._broken or BrokenInvariantError(invariant, self.seed, detail)
            raise self._broken

    def fault(self, name, probability):
        happens = not self.calm and self.chance.random() < probability * self.roughness
        self.faults[name] += happens
        self.struck += happens
        return happens

    @property
    def has_crashed(self):
        return any(count for name, count in self.faults.items() if " crash" in name)

    def run(self):
        with self.store:
            self._start_host()
            try:
                self.story.play()
            finally:
                self.host.die()
            self.logs.check()
        return self

    def go_on(self, steps, until=lambda: False):
        self.calm, end = False, self.steps + steps * self.history.length
        while not (self.struck and (self.steps >= end or until())):
            self.step()

    def calm_down(self):
        self.calm, self.host.disk_full = True, False
        self.node.is_away = self.node.is_full = False

    @property
    def is_hurried(self):
        """Once the faults of a short history are over, its agents start on nothing new."""
        return self.calm and self.history.length < 1

    def sessions(self):
        return {key: state for key, state in self.states.items() if isinstance(state, State)}

    def committed(self, change, stream):
        self.states[change.before.address] = change.state
        if isinstance(change.state, State) and change.state.lifecycle.erased:
            del self.states[change.before.address]
        self.logs.committed(change, stream)
        self.alarms.committed(change)
        runs.committed(self, change)
        self.story.committed(change)

    def pass_time(self):
        """To the next timer, however much else is waiting. False if there is none."""
        at, wake = self.host.next_timer()
        if at == math.inf:
            return False
        step_s = max(0, at - self.monotonic) + 0.001
        self.monotonic += step_s
        self.move_clock(int(step_s * 1000))
        wake()
        return True

    def move_clock(self, by_ms, is_host_down=False):
        self.now_ms += by_ms
        self.latest_ms = max(self.latest_ms, self.now_ms)
        self.alarms.note_the_time(is_host_down)
        for command in self.node.commands.values():
            command.latest_ms = max(command.latest_ms, self.now_ms)

    def step(self):
        """False when there was nothing to do but let time pass."""
        self.steps += 1
        self.move_clock(1)
        try:
            if not self.calm:
                self._inject()
                self.story.move_clients(is_busy=self._was_busy)
            if actions := self._actions():
                self.chance.choice(actions)()
            elif not self.calm and self.chance.random() < 0.2:
                self.pass_time()
            elif self.calm and not self.host.farewell:
                self.alarms.check_while_quiet()
            self.clients.collect_replies()
            if self.host.has_stopped:
                raise HostDied
        except HostDied:
            self._restart_host()
            actions = True
        self._check_safety()
        self._was_busy = bool(actions)
        return self._was_busy

    def _actions(self):
        return self.host.actions() + self.node.actions()

    def _restart_host(self):
        self.host.die()
        if self.fault("long outage", 1 if self.alarms.owed else 0.03):
            self.monotonic += OUTAGE_MS / 1000
            self.move_clock(OUTAGE_MS, is_host_down=True)
        self._start_host()

    def _start_host(self):
        runs.sweep(self)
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
            self.move_clock(self.chance.choice([-2, -1, 1, 25]) * HOUR_MS)
        if self.fault("early deadline", 0.003):
            self.pass_time()
        host.disk_full = (
            self.chance.random() < 0.85 if host.disk_full else self.fault("full disk", 0.003)
        )

    def _check_safety(self):
        if self._broken:  # the host may have caught it, as it does any error
            raise self._broken
        books = self.books
        twice = [each for each, n in (*books.heard.items(), *books.answers.items()) if n > 1]
        self.check(not twice, "nothing reaches the agent twice", twice)
        self.check(not books.overlapping_starts, "no turn is started during another")
