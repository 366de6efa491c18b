"""The session actor. It has no rules: it commits each input, then starts what is owed."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from moorage.actors.provider.actor import Provider, ProviderMessage
from moorage.actors.provider.messages import Detach, Owed, Report, Taken
from moorage.actors.provider.streaming import StreamingActor
from moorage.actors.runtime.actor import Actor, Ref
from moorage.actors.runtime.requests import (
    AskActivity,
    Await,
    Do,
    GiveWay,
    Reply,
    Request,
    Router,
    Shutdown,
    Wake,
)
from moorage.actors.runtime.shared import Runtime
from moorage.actors.runtime.timers import Timers
from moorage.actors.runtime.writer import Writer, Written
from moorage.actors.session.announcer import Announcer
from moorage.actors.session.helpers import Helpers
from moorage.actors.session.importer import Feed
from moorage.actors.session.steps import Steps
from moorage.actors.task_tools.toolbox import Toolbox
from moorage.events.decider.agent_process import rules as agent_process
from moorage.events.decider.agent_process.types import AgentEnded, Observed
from moorage.events.decider.kinds import SESSION
from moorage.events.decider.lifecycle.types import HostStarted, HostStopping
from moorage.events.decider.schema import FromHelper, Input, State
from moorage.events.decider.turns import rules as turns
from moorage.events.model import effects, refusals
from moorage.events.model import observations as seen
from moorage.events.model.effects import TimerFired
from moorage.events.model.refusals import Refusal
from moorage.events.model.session import Activity
from moorage.events.model.stream import Outage
from moorage.events.projections import summary
from moorage.storage.errors import DamagedError, WriteError
from moorage.storage.log import Change, Loaded
from moorage.storage.views import is_only_streaming

STORE_RETRY_S = 0.5
PROBE_TIMEOUT_S = 3


@dataclass(frozen=True)
class _HelperFailed:
    error: BaseException


SessionMessage = Request | Report | Feed | FromHelper | _HelperFailed


@dataclass
class _Probe:
    """A question to the agent on behalf of readers. It changes nothing, so it is not logged."""

    effect: effects.ReadStatus
    deadline: float
    replies: list[Future[Activity | Refusal]]


class SessionActor(Actor[SessionMessage]):
    def __init__(
        self,
        runtime: Runtime,
        writer: Writer,
        key: str,
        after: Outage,
        route: Router,
        toolbox: Toolbox,
        on_idle: Callable[[int], object],
        on_exit: Callable[[BaseException | None], object],
        express: StreamingActor,
    ) -> None:
        super().__init__()
        self._express = express
        self._runtime = runtime
        self._writer = writer
        self._key = key
        self.log_fields = {"session_id": key}
        self._toolbox = toolbox
        self._helpers = Helpers(runtime, key, route, toolbox, self.ref.tell, self._tell_failure)
        self._on_idle = on_idle
        self._on_exit = on_exit
        self._requests_handled = 0
        self._timers = Timers(runtime.tuning, lambda: writer.failed_at)
        # What a store that fails is holding up.
        self._backlog: deque[Report | Feed | Input] = deque([HostStarted(after)])
        self._provider: Ref[ProviderMessage] | None = None
        self._provider_fence = 0
        self._awaiting: list[Await] = []
        self._owed: tuple[effects.ProviderEffect, ...] = ()
        self._connected = self._settled = self._detached = self._held_up = self._doubted = False
        self._heard_at = time.monotonic()
        self._probe: _Probe | None = None
        self._waking: list[Future[Any]] = []
        self._shutdown: Shutdown | None = None
        self._announcer = Announcer()

    @property
    def _state(self) -> State:
        return self._steps.loaded.state

    def on_launch(self) -> None:
        capacity = self._runtime.tuning.operations_per_client
        self._steps = Steps(
            self._runtime.store,
            self._key,
            capacity,
            self._writer.commit,
            self._committed,
            lambda: self._runtime.settings().host_defaults,
        )

    def handle(self, message: SessionMessage) -> None:
        self._requests_handled += isinstance(message, Request)
        match message:
            case Do():
                message.reply.set_result(self._do(message))
            case AskActivity(reply):
                self._ask_activity(reply)
            case Await():
                self._awaiting.append(message)
            case Wake(reply):
                self._waking.append(reply)
            case GiveWay():
                if (timer := agent_process.unload_timer(self._state)) and self._timers_may_run():
                    self._backlog.append(TimerFired(timer.id))
                message.reply.set_result(None)
            case Shutdown(keep_agent):
                self._shutdown = message
                if not keep_agent:
                    self._backlog.append(HostStopping())
                elif self._provider:
                    self._provider.tell(Detach())
            case _HelperFailed(error):
                raise RuntimeError("the session's provider or reviewer failed") from error
            case _:
                self._backlog.append(message)
        self._advance()

    def on_wake(self) -> None:
        if self._timers_may_run():
            self._backlog.extend(map(TimerFired, self._timers.due()))
        if self._probe and time.monotonic() >= self._probe.deadline:
            self._answer_probe(agent_answers=False)
        self._advance()

    def _do(self, request: Do) -> Reply:
        try:
            self._work_off_backlog()
            position = self._state.position
            reply = self._steps.command(request.command, self._runtime.now_ms())
        except WriteError as error:
            message = f"Nothing was done, because the host cannot store it. {error}"
            return Refusal(refusals.UNAVAILABLE, message, retryable=True, cause=str(error))
        except DamagedError as damage:
            return Refusal(refusals.UNREADABLE, str(damage))
        if request.launch_env is not None and self._state.position > position:
            identity = self._state.identity
            env = None if identity.placement else request.launch_env
            self._runtime.launcher.remember(identity.session_id, env)
        return reply

    def _work_off_backlog(self) -> None:
        while self._backlog:
            given = self._backlog[0]
            if isinstance(given, Report):
                self._take(given)
            elif isinstance(given, Feed):
                self._steps.apply(given.given, self._runtime.now_ms())
                given.stored.set_result(None)
            else:
                self._steps.apply(given, self._runtime.now_ms())
            self._backlog.popleft()

    def _take(self, report: Report) -> None:
        if self._provider is None or report.fence != self._state.process.fence:
            return
        stored = self._steps.report(report.fence, report.progress, self._runtime.now_ms())
        self._provider.tell(Taken(report, stored))
        self._connected, self._detached = report.connected, report.detached
        self._settled, self._held_up = report.settled, report.held_up
        # Not from the state, which stays unproved while an agent that is back in reach stops.
        self._doubted = any(type(each) is seen.Unproved for each in report.progress.observations)
        reads = [each for each in report.progress.observations if isinstance(each, seen.StatusRead)]
        if report.has_output and self._probe is None:
            self._heard_at = time.monotonic()
        for read in reads:
            if self._probe and read.read_id == self._probe.effect.id:
                self._answer_probe(agent_answers=read.active is not None)

    def take_streamed(self, report: Report) -> Generator[Change, Written | Exception, bool]:
        """For a borrower. With False nothing has happened, and the report must be told as usual."""
        if self._backlog or self._shutdown or not (self._settled and report.settled):
            return False
        change = self._steps.prepare_streamed(report.fence, report.progress, self._runtime.now_ms())
        if change is None or not isinstance(written := (yield change), Loaded):
            return False
        self._steps.adopt_streamed(change, written, report.progress.checkpoint.offset)
        self._note_silence()
        return True

    def _note_silence(self) -> None:
        silent_since = self._heard_at if summary.may_stall(self._state) else None
        self._runtime.monitor.may_stall(self._key, silent_since)

    def _committed(self, change: Change) -> None:
        if change.commit is None:
            return
        before, identity = change.before.state, change.state.identity
        if isinstance(change.commit.input, Observed):
            self._heard_at = time.monotonic()
        if is_only_streaming(change.commit):
            self._runtime.publish(self._key, change)
            return
        if any(isinstance(event, AgentEnded) for event in change.commit.events):
            self._runtime.run(identity, before.process.fence).remove()
        if change.state.lifecycle.erased:
            self._helpers.clear_away(identity)
        self._toolbox.hear(self._key, change.commit)
        self._announcer.announce(change.commit, before, change.state)
        self._runtime.publish(self._key, change)

    def _advance(self) -> None:
        try:
            self._work_off_backlog()
        except WriteError:
            if self._shutdown and not self._shutdown.keep_agent and self._provider:
                self._provider.tell(Owed((effects.Stop("unrecorded"),)))
            elif self._provider is None and self._state.process.phase == "ready":
                self._start_effects()  # attached, the agent is not given up as an orphan
        else:
            self._start_effects()
        self._answer_waiters()
        self._note_silence()
        delays = [STORE_RETRY_S] if self._backlog else []
        if not self._backlog and self._timers_may_run():
            delays += self._timers.delays_s()
        if self._probe:
            delays.append(self._probe.deadline - time.monotonic())
        self.wake_in(min(delays, default=None))
        if SESSION.is_at_rest(self._state) and not self._backlog:
            self._on_idle(self._requests_handled)

    def _start_effects(self) -> None:
        own, pending = self._state.process, SESSION.pending(self._state)
        if self._probe and own.phase != "ready":
            self._answer_probe(agent_answers=True)
        owed = tuple(effect for effect in pending if isinstance(effect, effects.ProviderEffect))
        self._helpers.keep(self._steps.loaded, pending)
        owed += (self._probe.effect,) if self._probe else ()
        if self._provider and (own.phase == "none" or own.fence != self._provider_fence):
            self._provider.stop()
            self._provider = None
        if self._provider and owed != self._owed:
            self._provider.tell(Owed(owed))
        leaving = self._shutdown is not None and self._shutdown.keep_agent
        if self._provider is None and own.phase != "none" and not leaving:
            loaded, report, lane = self._steps.loaded, self.ref.tell, (self._express, self)
            self._provider = Provider(
                self._runtime, loaded, owed, report, self._tell_failure, lane
            ).launch()
            self._provider_fence = own.fence
            self._connected = self._settled = self._held_up = self._doubted = False
        self._owed = owed
        timers = [effect for effect in pending if isinstance(effect, effects.Timer)]
        self._timers.keep(timers if self._timers_may_run() else [], self._runtime.now_ms())

    def _tell_failure(self, error: BaseException) -> None:
        self.ref.tell(_HelperFailed(error))

    def _timers_may_run(self) -> bool:
        """Not while output waits: it may hold the very answer that a deadline is for."""
        return self._provider is None or self._settled

    def _answer_waiters(self) -> None:
        for met in [each for each in self._awaiting if each.condition(self._state)]:
            self._awaiting.remove(met)
            met.reply.set_result(self._state)
        if self._timers_may_run() or self._backlog or self._held_up:
            while self._waking:
                self._waking.pop().set_result(None)
        if self._shutdown and not self._shutdown.reply.done():
            gone = self._provider is None or self._doubted
            if gone or self._detached or (self._backlog and self._shutdown.keep_agent):
                self._shutdown.reply.set_result(None)

    def _ask_activity(self, reply: Future[Activity | Refusal]) -> None:
        if not self._state.exists:
            reply.set_result(refusals.no_such_session(self._key))
        elif self._probe:
            self._probe.replies.append(reply)
        elif self._state.process.phase == "ready" and self._connected:
            effect = turns.read_status(self._state, f"probe:{time.time_ns()}")
            self._probe = _Probe(effect, time.monotonic() + PROBE_TIMEOUT_S, [reply])
        else:
            starting = self._state.process.phase == "starting"
            reply.set_result(self._activity(agent_answers=self._connected or starting))

    def _answer_probe(self, *, agent_answers: bool) -> None:
        probe, self._probe = self._probe, None
        for reply in probe.replies if probe else ():
            reply.set_result(self._activity(agent_answers=agent_answers))

    def _activity(self, *, agent_answers: bool) -> Activity:
        silent = time.monotonic() - self._heard_at > self._runtime.tuning.stall_seconds
        return summary.activity(self._state, agent_answers=agent_answers, silent_too_long=silent)

    def on_exit(self, failure: BaseException | None) -> None:
        if self._provider:
            self._provider.stop()
        self._helpers.leave()
        self._runtime.monitor.may_stall(self._key, None)
        self._on_exit(failure)
