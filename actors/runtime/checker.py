"""Runs a goal's check under a keeper, so that it runs once and outlives the host."""

from __future__ import annotations

import select
import threading
from collections import deque
from collections.abc import Callable
from contextlib import closing, suppress

import msgspec

from moorage.actors.errors import LaunchError
from moorage.actors.machine import agent_io
from moorage.actors.machine.site import HeldUpError, run_name
from moorage.actors.runtime.actor import Actor
from moorage.actors.runtime.shared import Runtime
from moorage.events.decider.goals.types import Checked
from moorage.events.model.effects import RunCheck
from moorage.events.model.identity import Identity
from moorage.events.text.redaction import Redactor

LINES_KEPT, LINE_CHARS = 200, 2000
POLL_S, RETRY_S = 0.2, 1
MIN_PATIENCE_MS = 2000  # to read the end of one that finished while no host ran


class _Exit(msgspec.Struct):
    status: int
    stderr: str


class _CutOffError(Exception):
    """The way to the keeper broke, and not the keeper."""


class Checker(Actor[None]):
    def __init__(
        self,
        runtime: Runtime,
        identity: Identity,
        effect: RunCheck,
        report: Callable[[Checked], object],
    ) -> None:
        super().__init__()
        self._runtime = runtime
        self._identity = identity
        self._report = report
        self._run = runtime.run(identity, effect.id)
        self._starting = threading.Lock()
        self._tail: deque[str] = deque(maxlen=LINES_KEPT)
        self._redactor, self._held = Redactor([runtime.token]), ""
        self.effect = effect
        self.called_off = threading.Event()
        self.log_fields = {"session_id": identity.session_id}

    def end(self) -> None:
        """From the session's thread, once the check is no longer owed."""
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
            self._tail.append(f"The check could not be run to its end: {error}")
        if not self.called_off.is_set():
            self._report(Checked(self.effect.id, exit_code, "\n".join(self._tail)))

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
        return self.effect.began_at + self._runtime.tuning.check_timeout_seconds * 1000

    def _start(self) -> None:
        runtime, identity = self._runtime, self._identity
        with self._starting:
            if not (self._run.was_started() or self.called_off.is_set()):
                own, host = identity.settings.command_env, runtime.settings().command_env
                runtime.machine(identity).do(
                    agent_io.start_command,
                    run_name(identity.epoch, self.effect.id),
                    identity,
                    ("/bin/sh", "-c", f"exec </dev/null 2>&1\n{self.effect.command}"),
                    host if own is None else own,
                    runtime.tuning.orphan_seconds,
                )

    def _follow(self) -> int | None:
        runtime = self._runtime
        connection, greeting, data = self._run.attach(0)
        self._redactor, self._held = Redactor([runtime.token, *greeting.memo]), ""
        self._tail.clear()
        timeout_s = runtime.tuning.check_timeout_seconds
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
                if select.select([connection], [], [], POLL_S)[0]:
                    if not (more := connection.recv(65536)):
                        if self._run.is_kept():
                            raise _CutOffError
                        raise ConnectionResetError("its keeper was lost")
                    data += more
        self._tail.append(f"The check was stopped after {timeout_s:g} s.")
        return None

    def _keep(self, line: str) -> None:
        released, self._held = self._redactor.release(f"{self._held[:65536]}{line}\n")
        self._tail.extend(each[:LINE_CHARS] for each in released.splitlines() if each)

    def handle(self, message: None) -> None:
        pass

    def on_exit(self, failure: BaseException | None) -> None:
        if failure:
            self._report(Checked(self.effect.id, None, "The host failed on the check."))
