"""Whether a disk has room."""

from __future__ import annotations

import os
from pathlib import Path

# With less, a commit may still find free pages, but no agent could start or be heard.
MIN_FREE_BYTES = 2**20


def why_full(path: Path) -> str | None:
    try:
        disk = os.statvfs(path)
    except OSError:
        return None
    blocks = disk.f_bfree if os.geteuid() == 0 else disk.f_bavail
    if disk.f_blocks == 0 or blocks * disk.f_frsize >= MIN_FREE_BYTES:  # some report no size
        return None
    return f"The disk that holds {path} is full. Free some room on it."
