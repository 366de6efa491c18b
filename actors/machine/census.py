"""Finding a run's processes. One search serves all who wait, or n runs that end would make n."""

from __future__ import annotations

import threading
import time
from collections import defaultdict
from contextlib import suppress

import psutil

MARKER = "MOORAGE_RUN"


class Census:
    """This machine's processes, as they were at some time after `began_at`."""

    def __init__(self) -> None:
        self.began_at = time.monotonic()
        self._by_id: dict[tuple[int, float], psutil.Process] = {}
        self._by_parent = defaultdict[int, list[psutil.Process]](list)
        self._by_marker = defaultdict[str | None, list[psutil.Process]](list)
        for pid in psutil.pids():
            with suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                self._by_id[pid, process.create_time()] = process
                self._by_parent[process.ppid()].append(process)
                self._by_marker[process.environ().get(MARKER)].append(process)

    def of_run(self, marker: str, agent: tuple[int, float] | None) -> list[psutil.Process]:
        """Those with the marker or the agent's id and start time, and their descendants."""
        found: dict[int, psutil.Process] = {}
        unread = [
            *self._by_marker.get(marker, ()),
            *filter(None, [agent and self._by_id.get(agent)]),
        ]
        while unread:
            process = unread.pop()
            found[process.pid] = process
            unread += (
                child
                for child in self._by_parent.get(process.pid, ())
                # An older one had an earlier parent with the same id.
                if child.pid not in found and child.create_time() >= process.create_time()
            )
        return list(filter(_is_running, found.values()))


_searching = threading.Lock()
_latest: Census | None = None


def fresh() -> Census:
    """One that began after this call did."""
    global _latest
    asked_at = time.monotonic()
    with _searching:
        if _latest is None or _latest.began_at <= asked_at:
            _latest = Census()
        return _latest


def _is_running(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
