"""What all of a host's actors share."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass

from moorage.actors.machine.launcher import Launcher
from moorage.actors.machine.runs import RunHandle
from moorage.actors.machine.site import Machine, Placer, Site, run_name
from moorage.actors.runtime.monitor import Monitor
from moorage.actors.tuning import Tuning
from moorage.events.decider.triggers.types import RunTried, StartRun
from moorage.events.model.identity import Identity
from moorage.events.model.rules import Rule
from moorage.events.model.stream import Outage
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
    site: Site  # the host's own machine
    placer: Placer
    tuning: Tuning
    token: str
    publish: Callable[[str, Change], None]  # called from a session's thread, after the sync
    monitor: Monitor
    started_after: Outage
    now_ms: Callable[[], int] = wall_clock_ms
    rules: Callable[[], tuple[Rule, ...]] = tuple  # for approvals, as they are now; it blocks
    start_run: Callable[[StartRun], RunTried] | None = None  # for a schedule; it blocks

    @property
    def launcher(self) -> Launcher:
        return self.site.launcher

    def settings(self) -> Tuning:
        """As they are now. `tuning` has them as this host first read them."""
        return self.launcher.settings()

    def machine(self, identity: Identity) -> Machine:
        """The one that holds a session's files and runs its agent."""
        on_a_node = identity.placement is not None
        return self.placer.machine(identity.location.execution_host_id) if on_a_node else self.site

    def admit(self, identity: Identity) -> Machine:
        """The one on which its agent may start now. It blocks, and raises HeldUpError."""
        return self.placer.admit(identity) if identity.placement else self.site

    def run(self, identity: Identity, fence: int | str) -> RunHandle:
        return self.machine(identity).run(run_name(identity.epoch, fence))

    def frames(self, session_id: str) -> FrameFiles:
        max_bytes = int(self.tuning.frame_retention_mib * 2**20)
        return FrameFiles(self.folder.frames / session_id.lower(), max_bytes)
