"""The session actor: a stream's, with a provider for its agent."""

from __future__ import annotations

import shutil
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass

from moorage.actors.provider.actor import Provider, ProviderMessage
from moorage.actors.provider.messages import Detach, Owed, Report, Taken
from moorage.actors.provider.streaming import StreamingActor
from moorage.actors.runtime.actor import Ref
from moorage.actors.runtime.requests import (
    AskActivity,
    Do,
    GiveWay,
    Reply,
    Shutdown,
)
from moorage.actors.runtime.runners import RunnerTable
from moorage.actors.runtime.shared import Runtime
from moorage.actors.runtime.stream import Post, StreamActor
from moorage.actors.runtime.writer import Writer, Written
from moorage.actors.session.announcer import Announcer
from moorage.actors.session.importer import Feed
from moorage.actors.session.steps import SessionSteps
from moorage.events.decider.agent_process import rules as agent_process
from moorage.events.decider.agent_process.types import AgentEnded, Observed
from moorage.events.decider.imports import rules as imports
from moorage.events.decider.imports.types import PickUp
from moorage.events.decider.kinds import SESSION
from moorage.events.decider.lifecycle.types import HostStarted, HostStopping
from moorage.events.decider.schema import Commit, State
from moorage.events.decider.turns import rules as turns
from moorage.events.model import effects, refusals
from moorage.events.model import observations as seen
from moorage.events.model.base import Value
from moorage.events.model.effects import TimerFired
from moorage.events.model.refusals import Refusal
from moorage.events.model.session import Activity
from moorage.events.projections import summary
from moorage.storage.log import Change, Loaded
from moorage.storage.views import is_only_streaming

PROBE_TIMEOUT_S = 3


@dataclass
class _Probe:
    """A question to the agent on behalf of readers. It changes nothing, so it is not logged."""

    effect: effects.ReadStatus
    deadline: float
    replies: list[Future[Activity | Refusal]]


class SessionActor(StreamActor[State]):
    _steps: SessionSteps

    def __init__(
        self,
        runtime: Runtime,
        writer: Writer,
        table: RunnerTable,
        post: Post,
        streaming: StreamingActor,
        hear: Callable[[str, Commit], object],
    ) -> None:
        """`hear` is told of every commit that is more than streamed text."""
        super().__init__(runtime, writer, table, post)
        self._streaming = streaming
        self._hear = hear
        self._key = post.address
        self._backlog.append(HostStarted(post.after))
        self._held: deque[Do] = deque()  # until a transcript has been read
        self._provider: Ref[ProviderMessage] | None = None
        self._provider_fence = 0
        self._owed: tuple[effects.ProviderEffect, ...] = ()
        self._connected = self._settled = self._detached = self._held_up = self._doubted = False
        self._heard_at = time.monotonic()
        self._probe: _Probe | None = None
        self._announcer = Announcer()

    def on_launch(self) -> None:
        self._steps = SessionSteps(
            self._runtime.store,
            self._key,
            self._runtime.tuning.operations_per_client,
            self._writer.commit,
            self._committed,
            self._runtime.settings,
        )

    def _take_message(self, message: object) -> None:
        match message:
            case Do():
                self._pick_up_and_do(message)
            case AskActivity(reply):
                self._ask_activity(reply)
            case GiveWay():
                if (timer := agent_process.unload_timer(self._state)) and self._timers_may_run():
                    self._backlog.append(TimerFired(timer.id))
                message.reply.set_result(None)
            case Shutdown(keep_agent):
                self._shutdown = message
                while self._held:
                    self._held.popleft().reply.set_result(refusals.SHUTTING_DOWN)
                if not keep_agent:
                    self._backlog.append(HostStopping())
                elif self._provider:
                    self._provider.tell(Detach())
            case _:
                super()._take_message(message)

    def _pick_up_and_do(self, request: Do) -> None:
        """What was said elsewhere goes into the journal ahead of what anyone says now."""
        if imports.waits_for_transcript(self._state, request.command):
            is_away = self._state.imports.handed_off
            if is_away and (refusal := self._do_with(PickUp("host"), request.launch_env)):
                request.reply.set_result(refusal)
                return
            if self._state.imports.reading:
                self._held.append(request)
                return
        request.reply.set_result(self._do_with(request.command, request.launch_env))

    def _do_with(self, command: Value, launch_env: Mapping[str, str] | None) -> Reply:
        position, reply = self._state.position, self._do(command)
        identity, is_new = self._state.lifecycle.identity, self._state.position > position
        if identity and launch_env is not None and is_new and not isinstance(reply, Refusal):
            env = None if identity.placement else launch_env
            self._runtime.launcher.remember(identity.session_id, env)
        return reply

    def on_wake(self) -> None:
        if self._probe and time.monotonic() >= self._probe.deadline:
            self._answer_probe(agent_answers=False)
        super().on_wake()

    def _apply(self, given: object) -> None:
        if isinstance(given, Report):
            self._take(given)
        elif isinstance(given, Feed):
            super()._apply(given.given)
            given.stored.set_result(None)
        else:
            super()._apply(given)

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
        if change.state.lifecycle.erased:  # what a crash leaves of these goes at the next start
            self._runtime.launcher.remember(identity.session_id, None)
            self._runtime.frames(self._key).remove()
            for own in (self._runtime.folder.images, self._runtime.folder.diffs):
                shutil.rmtree(own / self._key, ignore_errors=True)
        self._hear(self._key, change.commit)
        self._announcer.announce(change.commit, before, change.state)
        self._runtime.publish(self._key, change)
        super()._committed(change)

    def _advance(self) -> None:
        super()._advance()
        self._note_silence()

    def _catch_up(self) -> None:
        super()._catch_up()
        while self._held and not self._state.imports.reading:
            held = self._held.popleft()
            is_done = isinstance(held.command, PickUp)
            held.reply.set_result(None if is_done else self._do_with(held.command, held.launch_env))

    def _while_the_store_fails(self) -> None:
        if self._shutdown and not self._shutdown.keep_agent and self._provider:
            self._provider.tell(Owed((effects.Stop("unrecorded"),)))
        elif self._provider is None and self._state.process.phase == "ready":
            # Attached, the agent is not given up as an orphan.
            self._start_effects(SESSION.pending(self._state))

    def _start_effects(self, pending: Sequence[effects.Effect]) -> None:
        own = self._state.process
        if self._probe and own.phase != "ready":
            self._answer_probe(agent_answers=True)
        owed = tuple(effect for effect in pending if isinstance(effect, effects.ProviderEffect))
        owed += (self._probe.effect,) if self._probe else ()
        if self._provider and (own.phase == "none" or own.fence != self._provider_fence):
            self._provider.stop()
            self._provider = None
        if self._provider and owed != self._owed:
            self._provider.tell(Owed(owed))
        leaving = self._shutdown is not None and self._shutdown.keep_agent
        if self._provider is None and own.phase != "none" and not (leaving or self._is_gated):
            loaded, report, lane = self._steps.loaded, self.ref.tell, (self._streaming, self)
            self._provider = Provider(
                self._runtime, loaded, owed, report, self._scene.fail, lane
            ).launch()
            self._provider_fence = own.fence
            self._connected = self._settled = self._held_up = self._doubted = False
        self._owed = owed
        super()._start_effects(pending)

    @property
    def _is_gated(self) -> bool:
        return bool(SESSION.gate(self._state, "start"))

    def _timers_may_run(self) -> bool:
        """Not while output waits: it may hold the very answer that a deadline is for."""
        return self._provider is None or self._settled

    def _delays_s(self) -> Iterator[float]:
        yield from super()._delays_s()
        if self._probe:
            yield self._probe.deadline - time.monotonic()

    def _is_awake(self) -> bool:
        return self._timers_may_run() or bool(self._backlog) or self._held_up

    def _may_end(self, shutdown: Shutdown) -> bool:
        is_gone = self._provider is None and (shutdown.keep_agent or not self._is_gated)
        return (
            is_gone
            or self._doubted
            or self._detached
            or bool(self._backlog and shutdown.keep_agent)
        )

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
        self._runtime.monitor.may_stall(self._key, None)
        super().on_exit(failure)
