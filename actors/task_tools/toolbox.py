"""The actor that runs every session's task tools, so that the bounds on them see all at once."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from moorage.actors.errors import LaunchError
from moorage.actors.machine.site import HeldUpError
from moorage.actors.runtime.actor import Actor, Errand
from moorage.actors.runtime.requests import Do, Finish, Router
from moorage.actors.runtime.shared import Runtime
from moorage.actors.task_tools import projects, reading
from moorage.actors.task_tools.changing import ChangingTools
from moorage.actors.task_tools.jobs import RECHECK_S, Ask, Job, Offload, Pause, Work
from moorage.events.decider.schema import Commit
from moorage.events.model.operation import Once
from moorage.events.task_tools import reach, tools
from moorage.events.task_tools.tools import Result, ToolError
from moorage.storage.errors import DamagedError

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Begin:
    """It takes the place of an earlier one of the same name."""

    name: str
    job: Job
    tool: str
    arguments: object
    report: Callable[[Result], object]


@dataclass(frozen=True)
class CallOff:
    name: str


@dataclass
class _Running:
    begun: Begin
    work: Work[str]
    wake_at: float | None = None  # while it pauses


@dataclass(frozen=True)
class _Replied:
    running: _Running
    reply: Future[Any]


@dataclass(frozen=True)
class _Committed:
    key: str
    commit: Commit


ToolboxMessage = Begin | CallOff | _Replied | _Committed


class Toolbox(Actor[ToolboxMessage]):
    restarts = True

    def __init__(self, runtime: Runtime, route: Router) -> None:
        super().__init__()
        self._runtime = runtime
        self._route = route
        self._running: dict[str, _Running] = {}
        self._changing = ChangingTools(
            runtime, lambda: (r.begun.job for r in self._running.values())
        )

    def on_launch(self) -> None:
        """After a failure every open call starts again, which does no harm."""
        for running in list(self._running.values()):
            self.handle(running.begun)

    def hear(self, key: str, commit: Commit) -> None:
        """From any thread. A job is listed before it reads the store, so it misses nothing."""
        if self._running:
            self.ref.tell(_Committed(key, commit))

    def handle(self, message: ToolboxMessage) -> None:
        match message:
            case Begin(name):
                self._running[name] = _Running(message, self._work(message))
                self._resume(self._running[name], None)
            case CallOff(name):
                self._running.pop(name, None)
            case _Replied(running, reply) if self._running.get(running.begun.name) is running:
                self._resume(running, reply)
            case _Committed(key, commit):
                for running in [r for r in self._running.values() if key in r.begun.job.watched]:
                    running.begun.job.hear(commit)
                    if running.wake_at is not None:
                        self._resume(running, None)
        self.on_wake()

    def on_wake(self) -> None:
        for running in list(self._running.values()):
            if running.wake_at is not None and running.wake_at <= time.monotonic():
                self._resume(running, None)
        due = [each.wake_at for each in self._running.values() if each.wake_at is not None]
        self.wake_in(min(due) - time.monotonic() if due else None)

    def _resume(self, running: _Running, reply: Future[Any] | None) -> None:
        running.wake_at = None
        try:
            step = running.work.send(reply)
        except StopIteration as done:
            result = Result(done.value)
        except HeldUpError:  # no answer could reach the caller now, and a repeat does no harm
            running.work, running.wake_at = self._work(running.begun), time.monotonic() + RECHECK_S
            return
        except (ToolError, LaunchError, DamagedError) as error:
            result = tools.failure(error)
        except Exception:
            logger.exception("%s failed", running.begun.tool)
            result = tools.failure("The host failed on this call.")
        else:
            self._take(running, step)
            return
        del self._running[running.begun.name]
        running.begun.report(result)

    def _take(self, running: _Running, step: Ask | Pause | Offload) -> None:
        if isinstance(step, Pause):
            running.wake_at = time.monotonic() + step.seconds
            return
        reply = Future[Any]()
        reply.add_done_callback(lambda done: self.ref.tell(_Replied(running, done)))
        if isinstance(step, Ask) and step.to_the_end and isinstance(step.command, Once):
            self._route(step.key, Finish(step.command, reply))
        elif isinstance(step, Ask):
            self._route(step.key, Do(step.command, step.launch_env, reply))
        else:
            Errand(step.work, reply).launch()

    def _work(self, begun: Begin) -> Work[str]:
        job, changing = begun.job, self._changing
        match asked := tools.parse(begun.tool, begun.arguments, tuple(tools.TOOLBOX)):
            case tools.WaitThreads():
                return (yield from reading.wait(self._runtime, job, asked))
            case tools.CreateThread():
                return (yield from changing.create(job, asked))
            case tools.SendMessageToThread():
                return (yield from changing.send(job, asked))
            case tools.ForkThread():
                return (yield from changing.fork(job, asked))
            case tools.LandThread():
                return (yield from changing.land(job, asked))
            case tools.SetThreadTitle():
                return (yield from changing.set_title(job, asked))
            case tools.SetThreadArchived():
                return (yield from changing.set_archived(job, asked))
        named = [asked.thread_id] if isinstance(asked, tools.ReadThread) else None
        within = yield from projects.within(self._runtime, job.caller, reach.may_read, named)
        with self._runtime.store.read() as txn:
            if isinstance(asked, tools.ListThreads):
                return reading.list_threads(txn, asked, within)
            if isinstance(asked, tools.ListArchivedThreads):
                return reading.list_archived(txn, asked, within)
            assert isinstance(asked, tools.ReadThread)
            return reading.read_thread(txn, asked, within)
