"""Starting a host in the background, for a command that needs one."""

from __future__ import annotations

import os
import subprocess
import sys
import time
from contextlib import suppress

from moorage.ops.endpoint import Endpoint, last_endpoint, read_endpoint
from moorage.ops.errors import MoorageError
from moorage.storage.folder import DataFolder
from moorage.storage.room import why_full

START_TIMEOUT_S = 60
FULL_DISK_TIMEOUT_S = 15
POLL_S = 0.02
MAX_HOST_LOG_BYTES = 10 * 1024 * 1024


def ensure_running(folder: DataFolder, *flags: str) -> Endpoint:
    """Starts a detached host, with these flags of `serve`, unless there is one."""
    started, began = None, time.monotonic()
    # For an instant, the lock that a new host has just taken still names the one that was killed.
    killed = None
    while (endpoint := read_endpoint(folder)) is None or endpoint.pid == killed:
        waited_s = time.monotonic() - began
        if waited_s > FULL_DISK_TIMEOUT_S and (full := why_full(folder.path)):
            raise MoorageError(f"The host cannot write down its address. {full}")
        if waited_s > START_TIMEOUT_S:
            raise MoorageError(f"The host did not become ready. See {folder.host_log}.")
        # While another process holds the folder, a host is on its way in or out.
        if folder.holder() is None:
            if started is None:
                last, started = last_endpoint(folder), _spawn(folder, flags)
                killed = last.pid if last and last.pid != started.pid else None
            elif started.poll() is not None:
                last_words = folder.host_log.read_text(errors="replace").strip().rpartition("\n")[2]
                cause = why_full(folder.path) or last_words.removeprefix("moorage: ")
                raise MoorageError(f"The host did not start. {cause}")
        time.sleep(POLL_S)
    return endpoint


def _spawn(folder: DataFolder, flags: tuple[str, ...]) -> subprocess.Popen[bytes]:
    folder.create()
    with suppress(FileNotFoundError):
        if folder.host_log.stat().st_size > MAX_HOST_LOG_BYTES:
            folder.host_log.replace(folder.host_log.with_suffix(".log.1"))
    command = [sys.executable, "-P", "-m", "moorage.ops.cli", "serve", "--data", str(folder.path)]
    with open(folder.host_log, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as log:
        return subprocess.Popen(
            [*command, *flags, "--any-port-if-taken", "--json"],
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
