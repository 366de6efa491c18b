"""Running the host's own git with no more rights than a sandboxed agent has.

The sandbox is that of the Codex that Moorage depends on: bubblewrap and seccomp on Linux, Seatbelt
on macOS. A command in it has no network and no sockets, and sees no other process.
"""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from moorage.actors.codecs.codex import program
from moorage.actors.errors import LaunchError
from moorage.events.text.cutting import one_line

TRIAL_TIMEOUT_S = 20
STALE_AFTER_S = 24 * 3600

Grants = Mapping[str, Literal["read", "write"]]
_known_to_work: set[Path] = set()


@dataclass(frozen=True)
class Sandbox:
    """It reads the machine but for the data folder, and writes only `scratch` and its grants."""

    private_folder: Path
    folder: Path
    hidden: Sequence[Path]

    @property
    def scratch(self) -> Path:
        """Commands may leave links here, so the host opens nothing in it."""
        return self.folder / "scratch"

    def wrap(
        self, command: Sequence[str], env: Mapping[str, str], grants: Grants
    ) -> tuple[list[str], dict[str, str]]:
        """The command line and the environment that run it."""
        denied = dict.fromkeys(map(str, (self.private_folder, *self.hidden)), "deny")
        paths = {**denied, str(self.scratch): "write", **grants}
        state = {
            "permissionProfile": {
                "type": "managed",
                "network": "restricted",
                "file_system": {"type": "restricted", "entries": _entries(paths)},
            },
            "sandboxCwd": self.scratch.as_uri(),
        }
        outer = [program.bundled(), "sandbox", "--sandbox-state-json", json.dumps(state), "--"]
        inner = ["/usr/bin/env", "-i", *(f"{name}={value}" for name, value in env.items())]
        # A session's PATH may name a folder that an agent writes, so no bubblewrap comes from it.
        own = {"PATH": os.defpath, "HOME": str(self.folder), "CODEX_HOME": str(self.folder)}
        return [*outer, *inner, *command], own

    def trouble(self) -> str | None:
        """Why it cannot run a command on this machine. Only a success is remembered."""
        if self.private_folder in _known_to_work:
            return None
        command, env = self.wrap(["/bin/sh", "-c", ":"], {}, {})
        try:
            tried = subprocess.run(
                command,
                env=env,
                cwd=self.folder,
                input=b"",
                capture_output=True,
                timeout=TRIAL_TIMEOUT_S,
                check=False,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            return getattr(error, "strerror", None) or "it did not start in time"
        if tried.returncode:
            return said(tried.stderr) or f"it exited with status {tried.returncode}"
        _known_to_work.add(self.private_folder)
        return None


def _entries(paths: Mapping[str, str]) -> list[object]:
    everything = {"path": {"type": "special", "value": {"kind": "root"}}, "access": "read"}
    named = ({"path": {"type": "path", "path": p}, "access": how} for p, how in paths.items())
    return [everything, *named]


def said(stderr: bytes) -> str:
    """The end of a command's errors, without the sandbox's own remarks."""
    lines = stderr.decode(errors="replace").splitlines()
    own = (line for line in lines if not line.startswith("WARNING: proceeding"))
    return one_line(" ".join(own))[-300:]


@contextmanager
def opened(private_folder: Path, hidden: Sequence[Path]) -> Iterator[Sandbox]:
    """Its files are in the data folder, since agents can write the machine's temporary one."""
    root = private_folder / "scratch"
    try:
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        sandbox = Sandbox(private_folder, Path(tempfile.mkdtemp(dir=root)), hidden)
        sandbox.scratch.mkdir()
    except OSError as error:
        raise LaunchError(f"{root} cannot be written: {error.strerror}.") from error
    try:
        yield sandbox
    finally:
        shutil.rmtree(sandbox.folder, ignore_errors=True)
        for left in root.iterdir():  # by a host that was killed
            with suppress(OSError):
                if left.stat().st_mtime < time.time() - STALE_AFTER_S:
                    shutil.rmtree(left)
