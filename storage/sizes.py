"""How much of the disk a folder takes."""

from __future__ import annotations

import math
import os
import time
from contextlib import suppress
from pathlib import Path


def taken(folder: Path | str, patience_s: float = math.inf) -> tuple[int, bool]:
    """In bytes, and whether all of it was counted in that time. No link is followed."""
    size, deadline = 0, time.monotonic() + patience_s
    for parent, folders, files in os.walk(folder):
        if time.monotonic() > deadline:
            return size, False
        for name in (*folders, *files):
            with suppress(OSError):
                size += os.lstat(os.path.join(parent, name)).st_blocks * 512
    return size, True
