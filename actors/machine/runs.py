"""The host's side of a keeper: starting it, reaching it, and proving that it is gone."""

from __future__ import annotations

import hashlib
import json
import math
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol

import msgspec
import psutil
from msgspec.structs import replace

from moorage.actors import bridge, keeper
from moorage.actors.errors import LaunchError
from moorage.actors.machine import census
from moorage.actors.machine.census import MARKER
from moorage.storage.folder import is_locked

START_TIMEOUT_S = 20
GREETING_TIMEOUT_S = 3
END_TIMEOUT_S = 3
MAX_SOCKET_PATH_BYTES = 100


class Greeting(msgspec.Struct, frozen=True):
    protocol: int
    pid: int
    end: int
    memo: list[str]


class Ending(msgspec.Struct, frozen=True):
    """How a command ended, with its output. It has no `status` if its keeper was lost."""

    status: int | None
    stderr: str = ""
    lines: list[str] = []


class RunHandle(Protocol):
    """What the host does with a run, on whichever machine that is. `Run` says what each means."""

    @property
    def bridge(self) -> tuple[str, ...]: ...
    def was_started(self) -> bool: ...
    def is_kept(self) -> bool: ...
    def attach(self, offset: int) -> tuple[socket.socket, Greeting, bytes]: ...
    def identify(self, pid: int) -> tuple[int, float] | None: ...
    def read_left_behind(self, offset: int) -> bytes: ...
    def end(self, agent: tuple[int, float] | None) -> str | None: ...
    def remove(self) -> None: ...


class Run:
    """The folder of one agent or command: its keeper's lock, socket and spool."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._spool = folder / keeper.SPOOL
        self._marker = hashlib.sha256(bytes(folder)).hexdigest()[:32]

    @property
    def bridge(self) -> tuple[str, ...]:
        """The command of an MCP server with the tools that `start` was given."""
        return sys.executable, "-I", "-S", bridge.__file__, str(self.folder)

    def was_started(self) -> bool:
        return self._spool.exists()

    def is_kept(self) -> bool:
        return is_locked(self.folder / keeper.LOCK)

    def start(
        self,
        command: Sequence[str],
        cwd: str,
        env: Mapping[str, str],
        secrets: Sequence[str],
        orphan_seconds: float,
        *,
        stops_at_end_of_input: bool = True,
        tools: Sequence[object] = (),
    ) -> None:
        plan: dict[str, object] = {
            "command": command,
            "cwd": cwd,
            "env": {**env, MARKER: self._marker},
        }
        plan |= {"stops_at_end_of_input": stops_at_end_of_input}
        # The keeper remembers the secrets, so that the next host can go on redacting them.
        memo = [secret.encode(errors="replace").decode() for secret in secrets]
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            (self.folder / bridge.DEFINITIONS).write_text(json.dumps(tools))
            started = subprocess.run(
                [sys.executable, "-I", "-S", keeper.__file__],
                input=json.dumps(plan | {"memo": memo, "orphan_seconds": orphan_seconds}),
                cwd=self.folder,
                env={MARKER: self._marker, "PYTHONUTF8": "1", "LANG": "C.UTF-8"},
                capture_output=True,
                text=True,
                timeout=START_TIMEOUT_S,
                start_new_session=True,
                check=False,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise LaunchError(f"The agent's keeper did not start: {error}") from error
        if started.returncode:
            cause = started.stderr.strip().rpartition("\n")[2]
            raise LaunchError(f"The agent's keeper did not start: {cause}")

    def attach(self, offset: int) -> tuple[socket.socket, Greeting, bytes]:
        """The connection, the greeting, and what came after it. Raises OSError."""
        connection = socket.socket(socket.AF_UNIX)
        try:
            connection.settimeout(GREETING_TIMEOUT_S)
            with self._short_path() as path:
                connection.connect(path)
            connection.sendall(b"attach %d\n" % offset)
            received = b""
            while b"\n" not in received:
                if not (data := connection.recv(65536)):
                    raise ConnectionResetError("the keeper hung up")
                received += data
            line, _, rest = received.partition(b"\n")
            greeting = msgspec.json.decode(line, type=Greeting)
            if greeting.protocol > keeper.PROTOCOL:
                raise ConnectionRefusedError("the keeper belongs to a newer Moorage")
        except BaseException:
            connection.close()
            raise
        return connection, greeting, rest

    def identify(self, pid: int) -> tuple[int, float] | None:
        return identify(pid)

    @contextmanager
    def _short_path(self) -> Iterator[str]:
        if len(bytes(self.folder / keeper.SOCKET)) <= MAX_SOCKET_PATH_BYTES:
            yield str(self.folder / keeper.SOCKET)
            return
        with tempfile.TemporaryDirectory(dir="/tmp") as near:
            os.symlink(self.folder, f"{near}/run")
            yield f"{near}/run/{keeper.SOCKET}"

    def read_left_behind(self, offset: int) -> bytes:
        """Whole lines from the spool of a keeper that has ended."""
        data = bytearray()
        with suppress(FileNotFoundError):
            while chunk := keeper.read_spool(str(self._spool), offset + len(data)):
                data += chunk
                if b"\n" in chunk:
                    break
        return bytes(data[: data.rfind(b"\n") + 1])

    def ending(self) -> Ending | None:
        """For a command that prints little, and that nobody attaches to. None while it runs."""
        is_kept, spool = self.is_kept(), b""
        while more := self.read_left_behind(len(spool)):
            spool += more
        records = spool.split(b"\n")[:-1]
        if not (records and records[-1].startswith(b"x")):
            return None if is_kept else Ending(None)
        lines = [each[1:].decode(errors="replace") for each in records if each.startswith(b"o")]
        return replace(msgspec.json.decode(records[-1][1:], type=Ending), lines=lines)

    def end(self, agent: tuple[int, float] | None) -> str | None:
        """Kills whatever is left of the run. Returns the doubt, if it may not all be gone."""
        # A search is slow when many run at once, so only one begun after the deadline counts.
        deadline, looked_at = math.inf, time.monotonic()
        while (left := self._processes(agent)) or self.is_kept():
            if looked_at > deadline:
                if left:
                    return f"process {left[0].pid} does not end."
                return f"an unknown process holds {self.folder / keeper.LOCK}."
            for process in left:
                with suppress(psutil.Error):
                    process.kill()  # psutil checks the start time again before it signals
            deadline = min(deadline, time.monotonic() + END_TIMEOUT_S)
            time.sleep(0.01)
            looked_at = time.monotonic()
        return None

    def _processes(self, agent: tuple[int, float] | None) -> list[psutil.Process]:
        return census.fresh().of_run(self._marker, agent)

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


def environment_of(identity: tuple[int, float]) -> dict[str, str] | None:
    with suppress(psutil.Error):
        if identify(identity[0]) == identity:
            return psutil.Process(identity[0]).environ()
    return None


def identify(pid: int) -> tuple[int, float] | None:
    with suppress(psutil.Error):
        return pid, psutil.Process(pid).create_time()
    return None
