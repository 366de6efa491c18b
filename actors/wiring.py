"""The actors that a host has once, and how a stream gets its own."""

from __future__ import annotations

from typing import Any

from moorage.actors.effects import runners
from moorage.actors.provider.streaming import StreamingActor
from moorage.actors.runtime.actor import Actor
from moorage.actors.runtime.admitter import Admitter
from moorage.actors.runtime.alarms import Alarms
from moorage.actors.runtime.halts import Halts
from moorage.actors.runtime.shared import Runtime
from moorage.actors.runtime.stream import Post, StreamActor
from moorage.actors.runtime.supervisor import Supervisor
from moorage.actors.runtime.writer import Writer
from moorage.actors.session.actor import SessionActor
from moorage.actors.task_tools.toolbox import Toolbox
from moorage.events.decider.kinds import SESSION, kind_of
from moorage.events.decider.schema import Commit


class Actors:
    def __init__(self, runtime: Runtime, writer: Writer) -> None:
        def actor_for(post: Post) -> StreamActor[Any]:
            if kind_of(post.address) is SESSION:
                return SessionActor(runtime, writer, table, post, self.streaming, hear)
            return StreamActor(runtime, writer, table, post)

        def hear(key: str, commit: Commit) -> None:
            self.toolbox.hear(key, commit)
            self.admitter.hear(key, commit)
            self.halts.hear(key, commit)

        self.supervisor = Supervisor(runtime, actor_for)
        self.streaming = StreamingActor(runtime.loop, writer, runtime.tuning.coalesce_ms / 1000)
        self.toolbox = Toolbox(runtime, self.supervisor.route)
        self.alarms = Alarms(runtime, self.supervisor.route)
        self.admitter = Admitter(runtime, self.supervisor.route)
        self.halts = Halts(runtime, self.supervisor.route)
        table = runners(self.toolbox.ref)
        self.by_name: dict[str, Actor[Any]] = {
            "supervisor": self.supervisor,
            "streaming": self.streaming,
            "toolbox": self.toolbox,
            "alarms": self.alarms,
            "admitter": self.admitter,
            "halts": self.halts,
        }
