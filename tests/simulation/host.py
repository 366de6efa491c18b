"""The host's real actors, each handed one message at a time. It stands in for their writer."""

import math
from concurrent.futures import Future
from pathlib import Path
from types import SimpleNamespace

from moorage.actors.runtime.monitor import Monitor
from moorage.actors.runtime.requests import Wake
from moorage.actors.runtime.supervisor import Route, ShutdownAll
from moorage.actors.tuning import Tuning
from moorage.actors.wiring import Actors
from moorage.storage import ledger, log, streams
from moorage.storage.errors import WriteError
from moorage.storage.folder import DataFolder
from moorage.storage.frames import FrameFiles


class HostDied(BaseException):
    pass


class Host:
    failed_at = -math.inf  # as the writer

    def __init__(self, world):
        self.world, node = world, world.node
        self.actors, self.unstarted, self.pipes, self.farewell = [], [], [], None
        self.disk_full = False
        self.runtime = SimpleNamespace(
            store=world.store,
            tuning=Tuning(),
            settings=lambda: world.settings,
            token="token",
            loop=SimpleNamespace(call_later=lambda _, work: work()),
            launcher=node.launcher,
            site=node,
            machine=lambda _: node,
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
        for actor in (actors.supervisor, actors.toolbox, actors.streaming):
            actor.launch()
        self.supervisor = actors.supervisor.ref
        for key in self.awake():
            self.tell(Wake(Future()), key)

    def adopt(self, actor):
        self.actors.append(actor)
        self.unstarted.append(actor)
        return actor.ref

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

    def commit(self, change):
        world = self.world
        if self.disk_full:
            raise WriteError("No space left on device")
        if world.fault("host crash before a commit", 0.01):
            raise HostDied
        written = world.store.write(lambda txn: log.append(txn, change, ledger.DEFAULT_CAPACITY))
        if isinstance(written, log.Loaded) and change.commit:
            world.committed(change, written)
        if world.fault("host crash after a commit", 0.01):
            raise HostDied
        return written

    def commit_all(self, changes):
        self.world.faults["(express commits)"] += len(changes)
        return [WriteError("No room") if self.disk_full else self.commit(each) for each in changes]

    def actions(self):
        busy = [a for a in self.actors if a in self.unstarted or not a.actor_inbox.empty()]
        actions = [lambda actor=actor: self._deliver(actor) for actor in busy] * 2
        return actions + [action for pipe in self.pipes for action in pipe.actions()]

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
        """On the monotonic clock, with its actor."""
        sleepers = [actor for actor in self.actors if actor.actor_inbox.wake_at is not None]
        actor = min(sleepers, key=lambda each: each.actor_inbox.wake_at, default=None)
        return (actor.actor_inbox.wake_at, actor) if actor else (math.inf, None)

    def wake(self, actor):
        actor.actor_inbox.wake_at = None
        actor.on_wake()
