"""What all of a host's actors share."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass

from moorage.actors.launcher import Launcher
from moorage.actors.runs import Run
from moorage.actors.tuning import Tuning
from moorage.events.facts import Commit
from moorage.storage.folder import DataFolder
from moorage.storage.store import Store


def wall_clock_ms() -> int:
    return time.time_ns() // 1_000_000


@dataclass(frozen=True)
class Runtime:
    loop: asyncio.AbstractEventLoop
    folder: DataFolder
    store: Store
    launcher: Launcher
    tuning: Tuning
    token: str
    publish: Callable[[str, Commit], None]  # called from a session's thread, after the sync
    now_ms: Callable[[], int] = wall_clock_ms

    def run(self, epoch: str, fence: int) -> Run:
        return Run(self.folder.runs / f"{epoch}-{fence}")
