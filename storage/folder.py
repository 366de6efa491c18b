"""The data folder: what lies where, and the lock that keeps it to one host."""

from __future__ import annotations

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from moorage.storage.errors import InUseError, StoreError

# `holder` takes the lock for an instant, which must not look like another host.
LOCK_PATIENCE_S = 0.2


class DataFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().resolve()
        self.config = self.path / "config.toml"
        self.last_good_config = self.path / "config.last-good"
        self.rules = self.path / "rules.toml"
        self.last_good_rules = self.path / "rules.last-good"
        self.endpoint = self.path / "endpoint.json"
        self.token = self.path / "token"
        self.log = self.path / "log"
        self.host_log = self.path / "host.log"
        self.runs = self.path / "run"
        self.frames = self.path / "frames"
        self.images = self.path / "images"
        self.diffs = self.path / "diffs"
        self.browsers = self.path / "browsers.json"
        self.keys = self.path / "keys.json"
        self.webhooks = self.path / "webhooks.json"
        self.search_index = self.path / "search.db"
        self.cluster_id = self.path / "cluster.id"
        self.cluster_log = self.path / "cluster.log"
        self.on_cluster = self.path / "cluster.used"  # there while something may be left on a node
        self._lock = self.path / "host.lock"

    def create(self) -> None:
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.path.chmod(0o700)
        except OSError as error:
            advice = "Choose another with --data."
            raise StoreError(
                f"{self.path} cannot be the data folder: {error.strerror}. {advice}"
            ) from error

    @contextmanager
    def held(self) -> Iterator[None]:
        """The right to write the store. It ends with the process, however that ends."""
        self.create()
        with self._lock.open("a+") as lock:
            deadline = time.monotonic() + LOCK_PATIENCE_S
            while not try_lock(lock.fileno(), fcntl.LOCK_EX):
                if time.monotonic() > deadline:
                    raise InUseError(
                        f"Moorage is already running on {self.path} (pid {self.holder()}). "
                        "Stop it with `moorage stop`."
                    )
                time.sleep(0.01)
            # In place, so that it needs no new block on a full disk.
            with self._lock.open("r+") as note:
                note.write(f"{os.getpid():<10}")
            yield

    def holder(self) -> int | None:
        """The process that holds the folder, or 0 in the instant before it has said so."""
        return int(self._lock.read_text().strip() or 0) if is_locked(self._lock) else None


def try_lock(descriptor: int, mode: int) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def is_locked(path: Path) -> bool:
    try:
        with path.open() as lock:
            return not try_lock(lock.fileno(), fcntl.LOCK_SH)
    except (FileNotFoundError, NotADirectoryError):
        return False


def write_private(path: Path, data: bytes) -> None:
    """Replaces a file in one step, readable by its owner alone."""
    draft = _draft_of(path)
    # Over what `set_aside` left, whose block a full disk would not give back.
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
        file.write(data)
        file.truncate()
        os.fsync(file.fileno())
    draft.replace(path)


def set_aside(path: Path) -> None:
    """Takes a file away, but keeps its room for the next `write_private`."""
    with suppress(FileNotFoundError):
        path.replace(_draft_of(path))


def _draft_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.new")
