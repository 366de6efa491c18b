"""Ten ports for each session, so that servers in two workspaces do not collide.

A claim is a link, named by the first port, that holds the session's epoch. It lasts until all are
taken. Then the one that has been unused for longest goes to the next session.
"""

from __future__ import annotations

import os
import socket
import threading
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

COUNT = 10
FIRSTS = range(10_000, 32_760, COUNT)  # the system hands out those above by itself

_claiming = threading.Lock()


def claim(folder: Path, epoch: str, is_running: Callable[[str], bool]) -> int | None:
    """The same each time. None if every block is in use, or `folder` cannot be written."""
    at = zlib.crc32(epoch.encode()) % len(FIRSTS)
    with _claiming, suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        links = (folder / str(first) for first in (*FIRSTS[at:], *FIRSTS[:at]))
        taken: list[Path] = []
        for link in links:
            if not link.is_symlink():
                if _are_free(int(link.name)):
                    return _take(link, epoch)
                link.symlink_to("another-program")  # so that the next search passes it too
            elif os.readlink(link) == epoch:
                os.utime(link, follow_symlinks=False)
                return int(link.name)
            taken.append(link)
        for link in sorted(taken, key=lambda each: each.lstat().st_mtime_ns):
            if not is_running(os.readlink(link)) and _are_free(int(link.name)):
                return _take(link, epoch)
    return None


def _take(link: Path, epoch: str) -> int:
    link.unlink(missing_ok=True)
    link.symlink_to(epoch)
    return int(link.name)


def _are_free(first: int) -> bool:
    try:
        for port in range(first, first + COUNT):
            with socket.socket() as trial:
                trial.bind(("127.0.0.1", port))
    except OSError:
        return False
    return True
