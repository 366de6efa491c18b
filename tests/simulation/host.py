"""The host's real actors, each handed one message at a time. It stands in for their writer."""

import math
from concurrent.futures import Future
from pathlib import Path
from types import SimpleNamespace

from moorage.actors.runtime.actor import Errand
from moorage.actors.runtime.commands import _Follower
from moorage.actors.runtime.monitor import Monitor
from moorage.actors.runtime.requests import Wake
from moorage.actors.runtime.stream import StreamActor
from moorage.actors.runtime.supervisor import Route, ShutdownAll
from moorage.actors.session import tasks
from moorage.actors.session.importer import Importer
from moorage.actors.wiring import Actors
from moorage.storage import ledger, log, streams
from moorage.storage.errors import WriteError
from moorage.storage.folder import DataFolder
from moorage.storage.frames import FrameFiles
from tests.simulation.blocking import Blocked

BLOCKING = (Errand, _Follower, Importer)


class HostDied(BaseException):
    pass


class Host:
    failed_at = -math.inf  # as the writer

    def __init__(self, world):
        self.world, node = world, world.node
        self.actors, self.unstarted, self.pipes, self.farewell = [], [], [], None
        self.blocked, self.slow_until, self.disk_full = [], {}, False
        self.runtime = SimpleNamespace(
            rules=tuple,
            store=world.store,
            tuning=world.settings,
            settings=lambda: world.settings,
            token="token",
            loop=SimpleNamespace(call_later=lambda _, work: work()),
            launcher=node.launcher,
            site=node,
            machine=lambda _: node,
            placer=SimpleNamespace(machine=lambda _: node),
            admit=node.admit,
            run=lambda own, fence: node.run(f"{own.epoch}-{fence}"),
            folder=DataFolder(Path("/nonexistent")),
            frames=lambda _: FrameFiles(world.path / "frames"),
            monitor=Monitor(),
            started_after="crash",
            publish=lambda *_: None,
            now_ms=lambda: world.now_ms,
        )

    def start(self):
        self.actors, self.unstarted, self.pipes, self.farewell = [], [], [], None
        actors = Actors(self.runtime, self)
        for actor in actors.by_name.values():
            actor.launch()
        self.supervisor, self.alarms = actors.supervisor.ref, actors.alarms
        self.admitter = actors.admitter
        for key in self.awake():
            self.tell(Wake(Future()), key)

    def die(self):
        while self.blocked:
            self.blocked.pop().kill()

    def adopt(self, actor):
        if isinstance(actor, BLOCKING):  # each does all its work as it is launched
            self.run_blocking(actor.on_launch)
        else:
            self.actors.append(actor)
            self.unstarted.append(actor)
            if self.world.fault("actor that is slow to start", 0.15):
                self.slow_until[actor] = self.world.steps + self.world.chance.randint(20, 200)
        return actor.ref

    def run_blocking(self, work):
        self.blocked.append(Blocked(self.world, work))

    def loaded(self):
        return [each._post.address for each in self.actors if isinstance(each, StreamActor)]

    def awake(self):
        with self.world.store.read() as txn:
            return streams.awake(txn)

    def tell(self, request, key):
        self.supervisor.tell(Route(key, request))

    def stop(self, keep_agents):
        self.farewell = Future()
        self.supervisor.tell(ShutdownAll(keep_agents, self.farewell))

    @property
    def has_stopped(self):
        farewell = self.farewell
        return farewell and farewell.done() and all(map(Future.done, farewell.result()))

    def _before_a_write(self):
        if self.disk_full or self.world.fault("one failed write", 0.01):
            raise WriteError("No space left on device")
        if self.world.fault("host crash before a commit", 0.01):
            raise HostDied

    def store_tasks(self, creations):
        """They go past the writer."""
        world = self.world

        def publish(address, change):
            with world.store.read() as txn:
                stream = streams.number_of(txn, address)
            world.committed(change, stream)

        self._before_a_write()
        runtime = SimpleNamespace(**vars(self.runtime) | {"publish": publish})
        tasks.store_tasks(runtime, self.admitter.hear, creations)
        if world.fault("host crash after a commit", 0.05):
            raise HostDied

    def commit(self, change):
        world = self.world
        self._before_a_write()
        written = world.store.write(lambda txn: log.append(txn, change, ledger.DEFAULT_CAPACITY))
        if isinstance(written, log.Loaded) and change.commit:
            world.committed(change, written.stream or change.before.stream)
        if world.fault("host crash after a commit", 0.01):
            raise HostDied
        return written

    def commit_all(self, changes):
        self.world.faults["(express commits)"] += len(changes)
        return list(map(self._commit_or_error, changes))

    def _commit_or_error(self, change):
        try:
            return self.commit(change)
        except WriteError as error:
            return error

    def actions(self):
        busy = [a for a in self.actors if not a.actor_inbox.empty() or a in self.unstarted]
        if self.slow_until and not self.world.calm:
            busy = [a for a in busy if self.slow_until.get(a, 0) <= self.world.steps]
        actions = [lambda actor=actor: self._deliver(actor) for actor in busy] * 2
        actions += [lambda own=own: self._go_on(own) for own in self.blocked if own.can_go_on]
        if (self.alarms.actor_inbox.wake_at or math.inf) <= self.world.monotonic:
            actions.append(lambda: self._wake(self.alarms))
        return actions + [action for pipe in self.pipes for action in pipe.actions()]

    def _go_on(self, own):
        try:
            own.go_on()
        finally:
            if own.is_over:
                self.blocked.remove(own)

    def _deliver(self, actor):
        if actor in self.unstarted:
            self.unstarted.remove(actor)
            actor.on_launch()
            actor.give_back()
        else:
            message = actor.actor_inbox._queue.get().message
            if type(message).__name__ == "_ActorStop":
                self.actors.remove(actor)
                actor._turn.acquire()
                actor.on_exit(None)
            else:
                actor.handle(message)

    def next_timer(self):
        """When it is on the monotonic clock, and what is to be done then."""
        timers = [(own.due_at, lambda: None) for own in self.blocked]
        for actor in self.actors:
            if (at := actor.actor_inbox.wake_at) is not None:
                at = max(at, self._next_alarm_at()) if actor is self.alarms else at
                timers.append((at, lambda actor=actor: self._wake(actor)))
        return min(timers, key=lambda timer: timer[0], default=(math.inf, None))

    def _next_alarm_at(self):
        """The actor looks each second. Until shortly before, that is left to others' timers."""
        world = self.world
        return world.monotonic + (world.alarms.earliest_ms - world.now_ms) / 1000 - 3

    def _wake(self, actor):
        actor.actor_inbox.wake_at = None
        actor.on_wake()
