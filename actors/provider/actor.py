"""The provider actor: one agent's keeper on one side, its session on the other."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable, Generator
from dataclasses import dataclass
from functools import partial
from typing import Literal, Protocol

from msgspec.structs import replace

from moorage.actors.codecs import link
from moorage.actors.codecs.link import STREAMED, Frame, Progress
from moorage.actors.codecs.registry import CODECS
from moorage.actors.codecs.surroundings import Surroundings
from moorage.actors.codecs.tracing import Tracer
from moorage.actors.errors import LaunchError
from moorage.actors.machine import agent_io
from moorage.actors.machine.site import HeldUpError, run_name
from moorage.actors.prices import price_of
from moorage.actors.provider import completion, delays, pricing, rulings
from moorage.actors.provider.messages import Detach, Owed, Report, Taken
from moorage.actors.provider.pipe import KeeperPipe
from moorage.actors.provider.streaming import StreamingActor, TextWrite
from moorage.actors.runtime.actor import Actor
from moorage.actors.runtime.shared import Runtime
from moorage.actors.runtime.writer import Written
from moorage.events.model import observations as seen
from moorage.events.model.effects import AgentEffect, Open, ProviderEffect, Rebind, Stop
from moorage.events.model.items import Status
from moorage.events.model.places import Delay
from moorage.events.text.redaction import Redactor, secrets_in
from moorage.storage.log import Change, Loaded

logger = logging.getLogger(__name__)

RETRY_S = 1
STOP_PATIENCE_S = 6  # more than the keeper's own delays before it kills
FIRST_START_PATIENCE_S = 10
FREE_EVERY_BYTES = 256 * 1024

Phase = Literal[
    "starting",
    "started",  # by this actor, which has not reached the keeper yet
    "reattaching",  # to a keeper that an earlier actor started, or whose pipe was lost
    "attached",
    "streaming",  # attached, and the last that it heard was text: more may go the short way
    "draining",  # the spool of a keeper that has ended
    "detaching",  # the pipe is closed, and its last lines are still to come
    "finished",
]


@dataclass(frozen=True)
class _Lines:
    data: bytes | None
    pipe: int  # which of this provider's pipes they came by


ProviderMessage = Owed | Taken | Detach | _Lines | Exception


class BorrowableSession(Protocol):
    """The session, as the streaming actor uses it."""

    def borrow(self) -> bool: ...
    def give_back(self) -> None: ...
    def take_streamed(self, report: Report) -> Generator[Change, Written | Exception, bool]: ...


class Provider(Actor[ProviderMessage]):
    def __init__(
        self,
        runtime: Runtime,
        loaded: Loaded,
        owed: tuple[ProviderEffect, ...],
        report: Callable[[Report], object],
        on_failure: Callable[[BaseException], object],
        streaming: tuple[StreamingActor, BorrowableSession],
    ) -> None:
        super().__init__()
        identity, process = loaded.state.identity, loaded.state.process
        self._runtime = runtime
        self._identity = identity
        self._sandbox = identity.settings.sandbox  # which a rebinding can change
        self._fence = process.fence
        self._owed = owed
        self._report = report
        self._on_failure = on_failure
        self._streaming, self._session = streaming
        self.log_fields = {"session_id": identity.session_id}
        self._codec = CODECS[identity.provider]
        self._run = runtime.run(identity, process.fence)
        self._tracer = Tracer(self._codec, process.fence, runtime.frames(identity.session_id))
        self._checkpoint = link.restore(loaded.live)
        self._writable = self._checkpoint.unsent  # committed, and still without a receipt
        is_fresh = process.pid is None and self._checkpoint == link.Checkpoint()
        self._phase: Phase = (
            "starting" if is_fresh and process.phase == "starting" else "reattaching"
        )
        pid, started_at = process.pid, process.started_at
        self._agent = (pid, started_at) if pid and started_at else None
        self._delay = process.delay
        self._lost_since: float | None = None
        self._stop_by: float | None = None
        self._first_start: threading.Event | None = None
        self._notices: tuple[seen.Noted, ...] = ()
        self._secrets: list[str] = []
        self._around: Surroundings | None = None
        self._pipe: KeeperPipe | None = None
        self._pipes_opened = self._reports_out = self._spool_end = self._freed = 0

    def on_launch(self) -> None:
        self._pace = self._streaming.pacing.join()
        self._unless_held_up(self._connect)

    def _unless_held_up(self, step: Callable[[], None]) -> None:
        """Any step may find the machine away. None changes the checkpoint without reporting it."""
        try:
            step()
        except HeldUpError as held:
            self._wait_for(held)

    def _wait_for(self, held: HeldUpError) -> None:
        if self._pipe:
            self._pipe.close()
        self._lose_pipe()
        if self._phase == "finished":
            return
        now = time.monotonic()
        self._lost_since = (self._lost_since or now) if held.delay.kind == "node" else None
        # One that has been told nothing does nothing, and is cleared away when its node is back.
        was_told = self._checkpoint.frames_made > 0
        node = self._identity.node
        if self._is_stopping and not was_told:
            self._finish(delays.NOT_STARTED)
        elif was_told and now - (self._lost_since or now) >= held.patience_s:
            self._finish(*delays.given_up(node, self._checkpoint.ending))
        else:
            told = (*self._delayed_by(held.delay), *[delays.unproved(node)] * self._is_stopping)
            self._reports_out += 1  # not settled, so that no deadline on the agent runs meanwhile
            progress = Progress(self._checkpoint, told)
            self._report(Report(self._fence, progress, False, False, False, held_up=True))
            self.wake_in(RETRY_S)

    def _lose_pipe(self) -> None:
        """A provider that was detaching has waited only for this."""
        self._pipe = None
        if self._phase == "detaching":
            self._phase = "finished"
            self._tracer.flush()
            self._report(Report(self._fence, Progress(self._checkpoint), False, False, True, True))
        elif self._phase in ("attached", "streaming", "draining"):
            self._phase = "reattaching"

    def _delayed_by(self, delay: Delay | None) -> delays.Told:
        before, self._delay = self._delay, delay
        return delays.changed(before, delay, self._identity.node)

    def _finish(self, *last: seen.Observation) -> None:
        self._phase = "finished"
        self._send(Progress(self._checkpoint, last))

    @property
    def _is_stopping(self) -> bool:
        return any(isinstance(effect, Stop) for effect in self._owed)

    def _start_keeper(self) -> None:
        runtime, identity = self._runtime, self._identity
        machine = runtime.admit(identity)
        (opening,) = (effect for effect in self._owed if isinstance(effect, Open))
        if self._first_start is None:
            self._first_start, is_first = runtime.launcher.first_start(identity)
            if not is_first:
                self._first_start.wait(FIRST_START_PATIENCE_S)
        name, orphan_s = run_name(identity.epoch, self._fence), runtime.tuning.orphan_seconds
        opening = completion.filled_in(runtime, self._fence, opening)
        self._notices = rulings.notices(runtime, identity)
        if text := machine.do(agent_io.start_agent, name, opening, orphan_s):
            notice = Status(text, "provider-warning", "warning")
            self._notices += (seen.Noted("host:launch-notice", None, notice),)

    def _completed(self, effect: AgentEffect) -> AgentEffect:
        if effect.id in self._checkpoint.begun:
            return effect
        effect = completion.completed(self._runtime, self._identity, self._fence, effect)
        if isinstance(effect, Rebind):
            self._sandbox = effect.opening.identity.settings.sandbox
            self._know_secrets(secrets_in(effect.opening.identity.settings.command_env or {}))
        return effect

    def _connect(self) -> None:
        if self._phase == "starting":
            try:
                if not (self._is_stopping or self._run.was_started()):
                    self._start_keeper()
            except LaunchError as error:
                self._checkpoint = link.Checkpoint(ending=seen.Gone(str(error), lasting=True))
            self._phase = "started"
        if self._checkpoint.ending:
            self._conclude(Progress(self._checkpoint))
        else:
            self._attach()

    def _attach(self) -> None:
        try:
            connection, greeting, already_read = self._run.attach(self._checkpoint.offset)
        except OSError as error:
            self._unreachable(error)
            return
        if self._phase == "reattaching":
            self._runtime.monitor.agent_reattached(self._identity.agent)
        self._phase, self._spool_end = "attached", greeting.end
        self._pipes_opened += 1
        self._pipe = KeeperPipe(
            self._runtime.loop,
            self._pace,
            lambda line: self._codec.delta_name(line[1:]) is not None,
            partial(self._hear_lines, self._pipes_opened),
        )
        self._pipe.open(connection, already_read)
        self._know_secrets(greeting.memo)
        self._agent = self._agent or self._run.identify(greeting.pid)
        self._pipe.send(self._pace.for_keeper)
        self._write(self._writable)
        self._lost_since = None
        spawned = (seen.Spawned(*self._agent),) if self._agent else ()
        self._send(Progress(self._checkpoint, (*self._delayed_by(None), *spawned, *self._notices)))
        self._begin_owed()

    def _unreachable(self, error: OSError) -> None:
        if self._run.is_kept() and self._stop_by is None:
            logger.warning("The keeper does not answer: %s", error, extra=self.log_fields)
            self._send(Progress(self._checkpoint))
            self.wake_in(RETRY_S)
        elif doubt := self._run.end(self._agent):
            self._send(Progress(self._checkpoint, (seen.Unproved(doubt),)))
            self.wake_in(RETRY_S)
        else:
            self._phase = "draining"
            self._drain()

    def _drain(self) -> None:
        """Takes in what a keeper that has ended left in its spool."""
        if lines := self._run.read_left_behind(self._checkpoint.offset):
            if self._around is None:
                machine = self._runtime.machine(self._identity)
                self._know_secrets(machine.do(agent_io.likely_secrets, self._identity))
            self._take_in(lines)
        else:
            was_seen = self._pipes_opened > 0 and self._delay is None
            gone = seen.Gone("The agent was lost along with its keeper.", seen=was_seen)
            self._checkpoint = replace(self._checkpoint, ending=gone)
            self._conclude(Progress(self._checkpoint))

    def _know_secrets(self, secrets: list[str]) -> None:
        runtime, host_env = self._runtime, self._runtime.settings().command_env
        of_commands = secrets_in(self._identity.settings.command_env or host_env or {})
        self._secrets = list({runtime.token, *self._secrets, *secrets, *of_commands})
        self._around = agent_io.surroundings(
            runtime.machine(self._identity),
            self._identity,
            Redactor(self._secrets),
            self._sandbox,
            waits_out_limits=runtime.tuning.resume_after_usage_limit
            or self._identity.is_unattended,
            has_price=lambda model: price_of(model, runtime.settings().prices) is not None,
        )

    def handle(self, message: ProviderMessage) -> None:
        if self._phase != "finished":
            self._unless_held_up(lambda: self._handle(message))

    def _handle(self, message: ProviderMessage) -> None:
        match message:
            case _Lines(_, pipe) if not self._is_open(pipe):
                pass  # the next pipe reads them again
            case _Lines(None):
                self._lose_pipe()
                if self._phase != "finished":
                    self._connect()
            case _Lines(data):
                self._take_in(data or b"")
            case Owed(effects):
                self._owed = effects
                self._begin_owed()
            case Exception():
                raise message
            case Taken(report, stored):
                self._after_commit(report, stored)
            case Detach():
                self._phase = "detaching"
                if self._pipe:
                    self._pipe.close()
                else:
                    self._lose_pipe()

    def _is_open(self, pipe: int) -> bool:
        return self._pipe is not None and pipe == self._pipes_opened

    def _hear_lines(self, pipe: int, lines: bytes | None, only_text: bool) -> None:
        """On the event loop."""
        if lines and only_text and self._phase == "streaming":
            self._streaming.submit(self._write_text(lines, pipe), at_once=self._pace.is_prompt)
        else:
            self.ref.tell(_Lines(lines, pipe))

    def _write_text(self, lines: bytes, pipe: int) -> TextWrite:
        if not self.borrow():
            self.ref.tell(_Lines(lines, pipe))
            return
        try:
            is_free = self._phase == "streaming" and self._is_open(pipe) and not self._reports_out
            if not (is_free and self._session.borrow()):
                self.ref.tell(_Lines(lines, pipe))
                return
            try:
                report = self._as_report(self._read(lines), has_output=True)
                if (yield from self._session.take_streamed(report)):
                    self._after_commit(report, stored=True)
                else:
                    self._report(report)
            finally:
                self._session.give_back()
        except Exception as error:
            self.ref.tell(error)
        finally:
            self.give_back()

    def _read(self, lines: bytes) -> Progress:
        assert self._around is not None
        offset, now_ms = self._checkpoint.offset, self._runtime.now_ms()
        self._tracer.from_agent(self._around.redactor, lines, offset, now_ms)
        progress = link.take_in(self._codec, self._around, self._checkpoint, lines)
        is_text = bool(progress.observations) and type(progress.observations[-1]) in STREAMED
        if not (is_text and len(progress.observations) == 1):
            progress = self._priced(progress)
            progress = rulings.added(self._runtime, self._identity, self._around.redactor, progress)
        self._checkpoint = progress.checkpoint
        if self._phase in ("attached", "streaming"):
            self._phase = "streaming" if is_text else "attached"
        return progress

    def _priced(self, progress: Progress) -> Progress:
        return pricing.added(self._runtime, self._identity.agent, progress)

    def _take_in(self, lines: bytes) -> None:
        progress = self._read(lines)
        if self._first_start and progress.frames:
            self._first_start.set()
        if progress.checkpoint.ending:
            self._conclude(progress)
        else:
            self._send(progress, has_output=True)

    def _begin_owed(self) -> None:
        if self._is_stopping:
            if self._pipe:
                self._pipe.send(b"stop")
            if self._stop_by is None:
                self._stop_by = time.monotonic() + STOP_PATIENCE_S
            self.wake_in(self._stop_by - time.monotonic() if self._pipe else 0)
        elif self._pipe and self._around:
            owed = [self._completed(each) for each in self._owed if not isinstance(each, Stop)]
            progress = self._priced(link.begin(self._codec, self._around, self._checkpoint, owed))
            self._checkpoint = progress.checkpoint
            if progress.frames or progress.observations:
                self._send(progress)

    def _after_commit(self, report: Report, stored: bool) -> None:
        self._reports_out -= 1
        frames, offset = report.progress.frames, report.progress.checkpoint.offset
        unsent = self._checkpoint.unsent
        self._writable = tuple(frame for frame in self._writable + frames if frame in unsent)
        self._write(frames)
        if self._pipe and stored and offset - self._freed >= FREE_EVERY_BYTES:
            self._freed = offset
            self._pipe.send(b"free %d" % offset)
        if report.has_output and self._phase == "draining":
            self._drain()
        elif report.has_output and self._pipe:
            self._pipe.more()

    def _write(self, frames: tuple[Frame, ...]) -> None:
        if self._pipe and self._around and frames:
            now_ms = self._runtime.now_ms()
            for frame in frames:
                self._pipe.send(b"write %d %b" % (frame.write_id, bytes(frame.data)))
            self._tracer.to_agent(self._around.redactor, frames, now_ms)

    def on_wake(self) -> None:
        if self._phase == "finished" or (self._phase == "draining" and not self._checkpoint.ending):
            return
        self._unless_held_up(self._try_again)

    def _try_again(self) -> None:
        if self._pipe is None or self._checkpoint.ending:
            self._connect()
        elif self._stop_by is not None and self._run.end(self._agent):
            self._pipe.close()  # the keeper neither obeys nor dies, so go on as if it were silent

    def _conclude(self, progress: Progress) -> None:
        """The agent has ended. The session hears so only once nothing of it is left."""
        ending = self._checkpoint.ending
        assert ending is not None
        try:
            doubt = self._run.end(self._agent)
        except HeldUpError:
            self._send(progress)
            raise
        last: seen.Observation = seen.Unproved(doubt) if doubt else ending
        if doubt is None:
            self._phase = "finished"
        told = (*progress.observations, *self._delayed_by(None), last)
        self._send(Progress(self._checkpoint, told))
        self.wake_in(RETRY_S if doubt else None)

    def _send(self, progress: Progress, *, has_output: bool = False) -> None:
        self._report(self._as_report(progress, has_output=has_output))

    def _as_report(self, progress: Progress, *, has_output: bool) -> Report:
        self._reports_out += 1
        is_unread = self._pipe is not None and self._checkpoint.offset < self._spool_end
        behind = is_unread or self._phase == "draining"
        settled = self._checkpoint.ending is not None or not behind
        return Report(self._fence, progress, has_output, self._pipe is not None, settled)

    def on_exit(self, failure: BaseException | None) -> None:
        self._streaming.pacing.leave(self._pace)
        if self._first_start:
            self._first_start.set()
        if self._pipe:
            self._pipe.close()
        if failure:
            self._on_failure(failure)
