"""Running git for checkpoints. Names and contents are bytes here, and a start must be quick.

Listing or reading an agent's files needs no program but git, and is given no way to start one. So
bare bubblewrap is enough for it, which starts several times faster than the sandbox for filters.
"""

from __future__ import annotations

import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from moorage.actors.errors import LaunchError
from moorage.actors.machine.git import Access, GitError
from moorage.actors.machine.sandbox import bubblewrap, for_git
from moorage.actors.machine.sandbox.bubblewrap import Mount

TIMEOUT_S = 300
MAX_OUTPUT_BYTES = 64 * 2**20

_VARIABLES = {
    "GIT_ALLOW_PROTOCOL": "",  # or a partial clone would fetch, with any command that it names
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "LC_ALL": "C",
}
_SETTINGS = {"core.fsmonitor": "false", "core.hooksPath": os.devnull}


@dataclass(frozen=True)
class Command:
    """`locks` stay held while it runs, even if the host is killed.

    A sandbox gets none. It dies with the host, or if it is only starting, is left waiting for ever.
    """

    words: Sequence[str]
    env: Mapping[str, str]
    locks: Sequence[int] = ()


class Job:
    """A command that has been started."""

    def __init__(self, process: subprocess.Popen[bytes], output: IO[bytes], errors: IO[bytes]):
        self._process, self._output, self._errors = process, output, errors

    def file(self) -> IO[bytes]:
        """Its output, once it has ended well."""
        if not _ends_in_time(self._process):
            raise GitError(f"git took over {TIMEOUT_S} s.")
        if self._process.returncode:
            self._errors.seek(max(0, self._errors.seek(0, os.SEEK_END) - 4096))
            raise GitError(f"git failed: {for_git.said(self._errors.read())}")
        self._output.seek(0)
        return self._output

    def output(self) -> bytes:
        if len(data := self.file().read(MAX_OUTPUT_BYTES + 1)) > MAX_OUTPUT_BYTES:
            raise GitError(f"git's answer is over {MAX_OUTPUT_BYTES // 2**20} MiB.")
        return data


def _end(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is None:  # not reaped yet, so the id is still its own
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)


def _ends_in_time(process: subprocess.Popen[bytes]) -> bool:
    """`wait` with a timeout polls, and would add half to the time of each command."""
    timer = threading.Timer(TIMEOUT_S, _end, (process,))
    timer.daemon, began = True, time.monotonic()
    timer.start()
    process.wait()
    timer.cancel()
    return time.monotonic() - began < TIMEOUT_S


@contextmanager
def started(command: Command, given: bytes = b"") -> Iterator[Job]:
    with ExitStack() as stack:
        source, output, errors = (stack.enter_context(tempfile.TemporaryFile()) for _ in range(3))
        source.write(given)
        source.seek(0)
        try:
            process = subprocess.Popen(
                command.words,
                env=command.env,
                cwd="/",
                stdin=source,
                stdout=output,
                stderr=errors,
                pass_fds=command.locks,
                start_new_session=True,
            )
        except OSError as error:
            raise GitError(f"git cannot be run: {error.strerror}.") from error
        with process:
            try:
                yield Job(process, output, errors)
            finally:
                _end(process)


def run(command: Command, given: bytes = b"") -> bytes:
    with started(command, given) as job:
        return job.output()


def environment(settings: Mapping[str, str]) -> dict[str, str]:
    settings = {**settings, **_SETTINGS}
    env = _VARIABLES | {"PATH": bubblewrap.SYSTEM_PATH, "GIT_CONFIG_COUNT": str(len(settings))}
    for at, (name, value) in enumerate(settings.items()):
        env |= {f"GIT_CONFIG_KEY_{at}": name, f"GIT_CONFIG_VALUE_{at}": value}
    return env


class Confiner:
    """Wraps commands that look at an agent's files. They read only what the agent may."""

    def __init__(self, access: Access, stack: ExitStack) -> None:
        self._access, self._stack = access, stack
        self._box: for_git.Sandbox | None = None

    def unseen_in(self, top: str) -> list[bytes]:
        """What is hidden from its commands there."""
        paths = (self._access.private_folder, *self._access.hidden)
        return [os.fsencode(each.relative_to(top)) for each in paths if each.is_relative_to(top)]

    @property
    def box(self) -> for_git.Sandbox:
        if self._box is None:
            opened = for_git.opened(self._access.private_folder, self._access.hidden)
            self._box = self._stack.enter_context(opened)
        return self._box

    def in_repository(
        self, folder: str, script: str, *arguments: str, settings: Mapping[str, str] | None = None
    ) -> Command:
        """Shell commands in a work tree, under the user's git settings."""
        own = self._access.env
        env = {name: own[name] for name in ("HOME", "XDG_CONFIG_HOME") if name in own}
        env |= environment(settings or {}) | {"GIT_DIR": f"{folder}/.git", "GIT_WORK_TREE": folder}
        return Command(("/bin/sh", "-ec", f'cd -- "$0"\n{script}', folder, *arguments), env)

    def quickly(self, command: Command, writes: Path | None = None) -> Command:
        """For a command that starts no filter."""
        with suppress(LaunchError):
            program, access = bubblewrap.program(), self._access
            mounts = {
                path: Mount("empty") if path.is_dir() else Mount("read", Path(os.devnull))
                for path in (access.private_folder, *access.hidden)
            }
            mounts |= {writes: Mount("write")} if writes else {}
            words = bubblewrap.arguments(mounts, "/", {}, shares_network=False)
            return Command((program, *words, *command.words), command.env)
        return self.fully(command, writes)

    def fully(self, command: Command, writes: Path | None = None) -> Command:
        """`$TMPDIR` is the command's own, and lasts from one to the next."""
        path = f"{command.env['PATH']}:{self._access.env.get('PATH', os.defpath)}"
        env = {**command.env, "TMPDIR": str(self.box.scratch), "PATH": path}
        if (trouble := self.box.trouble()) is None:
            grants: for_git.Grants = {str(writes): "write"} if writes else {}
            return Command(*self.box.wrap(command.words, env, grants))
        if self._access.settings.sandbox.is_open:
            return Command(command.words, env, command.locks)
        cause = f"git must run in a sandbox, and none starts here: {trouble}"
        raise GitError(f"{cause.removesuffix('.')}. {bubblewrap.ADVICE}")


@contextmanager
def confining(access: Access) -> Iterator[Confiner]:
    with ExitStack() as stack:
        yield Confiner(access, stack)
