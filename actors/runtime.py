"""What all of a host's actors share."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from moorage.actors.launcher import Launcher
from moorage.actors.monitor import Monitor
from moorage.actors.runs import LaunchError, Run
from moorage.actors.tuning import Tuning
from moorage.events.inputs import Outage
from moorage.storage.folder import DataFolder
from moorage.storage.frames import FrameFiles
from moorage.storage.log import Change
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
    publish: Callable[[str, Change], None]  # called from a session's thread, after the sync
    monitor: Monitor
    started_after: Outage
    now_ms: Callable[[], int] = wall_clock_ms

    def settings(self) -> Tuning:
        """As they are now, or as this host first read them if the file has been spoilt since."""
        try:
            return self.launcher.settings()
        except LaunchError:
            return self.tuning

    @property
    def worktree_root(self) -> Path:
        """Not in the data folder, which agents are denied."""
        return Path(self.tuning.worktree_root or f"{self.folder.path}-worktrees").expanduser()

    def run(self, epoch: str, fence: int | str) -> Run:
        return Run(self.folder.runs / f"{epoch}-{fence}")

    def frames(self, session_id: str) -> FrameFiles:
        max_bytes = int(self.tuning.frame_retention_mib * 2**20)
        return FrameFiles(self.folder.frames / session_id.lower(), max_bytes)
