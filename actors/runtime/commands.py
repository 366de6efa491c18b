"""Runs a command under a keeper, so that it runs once and outlives the host."""

from __future__ import annotations

import select
import threading
from collections import deque
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from moorage.actors.errors import LaunchError
from moorage.actors.machine import agent_io
from moorage.actors.machine.site import HeldUpError, run_name
from moorage.actors.runtime.actor import Actor
from moorage.actors.runtime.runners import Runner, Scene
from moorage.actors.runtime.shared import Runtime
from moorage.events.decider.loop import Kind
from moorage.events.decider.settings.honouring import sandbox_for_checks
from moorage.events.model import effects
from moorage.events.text.redaction import Redactor
from moorage.storage.log import Loaded

LINES_KEPT, LINE_CHARS = 200, 2000
MAX_STREAMED_CHARS = 256 * 1024
POLL_S, RETRY_S = 0.2, 1
MIN_PATIENCE_MS = 2000  # to read the end of one that finished while no host ran


class _Exit(msgspec.Struct):
    status: int
    stderr: str


class _CutOffError(Exception):
    """The way to the keeper broke, and not the keeper."""


class _Follower(Actor[None]):
    def __init__(
        self,
        runtime: Runtime,
        effect: effects.Run,
        report: Callable[[effects.Result], object],
    ) -> None:
        super().__init__()
        self._runtime = runtime
        self._identity = identity = effect.identity
        self._timeout_s = effect.timeout_s or runtime.tuning.check_timeout_seconds
        self._report = report
        self._run = runtime.run(identity, effect.id)
        self._starting = threading.Lock()
        self._tail: deque[str] = deque(maxlen=LINES_KEPT)
        self._redactor, self._held = Redactor([runtime.token]), ""
        self._unsent, self._sent_chars, self._sent_at = "", 0, 0
        self.effect = effect
        self.called_off = threading.Event()
        self.log_fields = {"session_id": identity.session_id}

    def end(self) -> None:
        """From the stream's thread, once it is no longer owed."""
        self.called_off.set()
        with self._starting, suppress(HeldUpError):  # then it is ended when its node is back
            self._run.end(None)
            self._run.remove()

    def on_launch(self) -> None:
        self.ref.stop()
        try:
            exit_code = self._ride_out_outages()
        except (LaunchError, OSError, HeldUpError) as error:
            exit_code = None
            self._tail.append(f"The command could not be run to its end: {error}")
        if not self.called_off.is_set():
            self._stream()
            self._report(effects.Ran(self.effect.id, exit_code, "\n".join(self._tail)))

    def _ride_out_outages(self) -> int | None:
        while True:
            try:
                self._start()
                return self._follow()
            except HeldUpError:
                if self._runtime.now_ms() >= self._deadline_ms or self.called_off.wait(RETRY_S):
                    raise
            except _CutOffError:
                pass

    @property
    def _deadline_ms(self) -> float:
        return self.effect.began_at + self._timeout_s * 1000

    def _start(self) -> None:
        runtime, identity = self._runtime, self._identity
        with self._starting:
            if not (self._run.was_started() or self.called_off.is_set()):
                own, host = identity.settings.command_env, runtime.settings()
                as_check = sandbox_for_checks(identity, by_default=host.sandbox.confine_checks)
                runtime.machine(identity).do(
                    agent_io.start_command,
                    run_name(identity.epoch, self.effect.id),
                    replace(self.effect, sandbox=self.effect.sandbox or as_check),
                    host.command_env if own is None else own,
                    runtime.tuning.orphan_seconds,
                    host.sandbox.hide,
                )

    def _follow(self) -> int | None:
        runtime = self._runtime
        connection, greeting, data = self._run.attach(0)
        self._redactor, self._held = Redactor([runtime.token, *greeting.memo]), ""
        self._tail.clear()
        self._unsent, self._sent_chars = "", 0
        deadline = max(self._deadline_ms, runtime.now_ms() + MIN_PATIENCE_MS)
        with closing(connection):
            while not self.called_off.is_set() and runtime.now_ms() < deadline:
                *records, data = data.split(b"\n")
                for record in records:
                    if record[:1] == b"x":
                        ended = msgspec.json.decode(record[1:], type=_Exit)
                        self._keep(ended.stderr)
                        return ended.status
                    self._keep(record[1:].decode(errors="replace") if record[:1] == b"o" else "…")
                if self._unsent and abs(runtime.now_ms() - self._sent_at) >= POLL_S * 1000:
                    self._stream()
                if select.select([connection], [], [], POLL_S)[0]:
                    if not (more := connection.recv(65536)):
                        if self._run.is_kept():
                            raise _CutOffError
                        raise ConnectionResetError("its keeper was lost")
                    data += more
        self._tail.append(f"The command was stopped after {self._timeout_s:g} s.")
        return None

    def _keep(self, line: str) -> None:
        released, self._held = self._redactor.release(f"{self._held[:65536]}{line}\n")
        lines = [each[:LINE_CHARS] for each in released.splitlines() if each]
        self._tail.extend(lines)
        if self.effect.streams and self._sent_chars + len(self._unsent) < MAX_STREAMED_CHARS:
            self._unsent += "".join(f"{each}\n" for each in lines)

    def _stream(self) -> None:
        if text := self._unsent:
            self._report(effects.Printed(self.effect.id, self._sent_chars, text))
            self._unsent, self._sent_chars = "", self._sent_chars + len(text)
            self._sent_at = self._runtime.now_ms()

    def on_exit(self, failure: BaseException | None) -> None:
        if failure:
            self._report(effects.Ran(self.effect.id, None, "The host failed on the command."))


class CommandRunner(Runner[effects.Run]):
    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self._followers: dict[str, _Follower] = {}

    def start(self, loaded: Loaded[Any], effect: effects.Run) -> None:
        self._followers[effect.id] = _Follower(self.scene.runtime, effect, self.scene.report)
        self._followers[effect.id].launch()

    def call_off(self, effect: effects.Run) -> None:
        self._followers.pop(effect.id).end()

    def leave(self) -> None:
        """They go on under their keepers."""
        for follower in self._followers.values():
            follower.called_off.set()


def owed_runs(kind: Kind[Any], state: object) -> set[str]:
    """Their names, which the sweeps spare."""
    runs = (effect for effect in kind.pending(state) if isinstance(effect, effects.Run))
    return {run_name(run.identity.epoch, run.id) for run in runs}
