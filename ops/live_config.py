"""`config.toml` as a running host or node has it: edits are followed, and mistakes are not."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Generic, TypeVar

from moorage.actors.machine.launcher import Launcher
from moorage.actors.machine.site import Site
from moorage.ops import config
from moorage.ops.config import Config, ConfigError
from moorage.storage.folder import write_private

logger = logging.getLogger(__name__)

# The first half of a file can be valid, so an edit counts once it has stood still for this long.
SETTLE_S = 0.2
MAX_SETTLING_READS = 10
FRESH_S = 0.2  # file times are coarse, so a file this new may change and keep its time

Reading = bytes | str | None  # the file, why it cannot be read, or that there is none

Stamp = tuple[int, int, int]

T = TypeVar("T")


def _stamp_of(path: Path) -> Stamp | None:
    with suppress(OSError):
        status = path.stat()
        if time.time() - status.st_ctime > FRESH_S:
            return status.st_ino, status.st_size, status.st_ctime_ns
    return None


class LiveFile(Generic[T]):
    """Any thread may use it. `copy` keeps the last good file for a process that comes after."""

    noun = "settings"
    may_be_empty = False

    def __init__(
        self, path: Path, copy: Path, parse: Callable[[Path, bytes | None], T], *, or_copy: bool
    ) -> None:
        """Raises ConfigError if the file is bad. With `or_copy`, the copy stands in for it."""
        self.path = path
        self._copy = copy
        self._parse = parse
        self._lock = threading.Lock()
        self._mistake: str | None = None
        self._is_copied = False
        self._stamp: Stamp | None = None
        self._good = config.read(copy) if or_copy else None
        self._config = parse(copy, self._good)
        self._take(self._read())
        if self._mistake and not or_copy:
            raise ConfigError(self._mistake)

    def current(self) -> T:
        """Each input asks several times, so the file is read only if it looks changed."""
        with self._lock:
            if (stamp := _stamp_of(self.path)) and stamp == self._stamp:
                return self._config
            self._stamp = stamp
            if (reading := self._read()) != self._seen:
                before = self._mistake
                self._take(self._settled(reading))
                if self._mistake and self._mistake != before:
                    logger.warning("%s", self._holding(self._mistake))
                elif before and not self._mistake:
                    logger.warning("%s is mended, and in force.", self.path)
            return self._config

    def trouble(self) -> str | None:
        """Whoever owns it calls this regularly, which also keeps the copy up to date."""
        self._stamp = None  # in case a file system's times cannot be trusted
        self.current()
        with self._lock:
            if not self._is_copied:
                with suppress(OSError):  # a full disk; the next call tries again
                    self._write_copy()
            return self.mistake()

    def mistake(self) -> str | None:
        """In the file as it was last read."""
        mistake = self._mistake
        return mistake and self._holding(mistake)

    def _holding(self, mistake: str) -> str:
        gap = "\n" if mistake.endswith("\n") else " "
        return f"{mistake}{gap}The last good {self.noun} hold until it is mended."

    def _read(self) -> Reading:
        try:
            return config.read(self.path)
        except ConfigError as error:
            return str(error)

    def _settled(self, reading: Reading) -> Reading:
        for _ in range(MAX_SETTLING_READS):
            time.sleep(SETTLE_S)
            if reading == (reading := self._read()):
                break
        return reading

    def _take(self, reading: Reading) -> None:
        self._seen = reading
        if isinstance(reading, str):
            self._mistake = reading
        elif reading == b"" and self._good and not self.may_be_empty:
            advice = "To go back to the defaults, delete it."
            self._mistake = f"{self.path} is empty, as after a save that failed. {advice}"
        else:
            try:
                self._config = self._parse(self.path, reading)
            except ConfigError as error:
                self._mistake = str(error)
            else:
                self._good, self._mistake, self._is_copied = reading, None, False

    def _write_copy(self) -> None:
        # A link may lead to where keys are kept off this disk.
        if not self._good or self.path.is_symlink():
            self._copy.unlink(missing_ok=True)
        elif config.read(self._copy) != self._good:
            self._copy.parent.mkdir(mode=0o700, exist_ok=True)
            write_private(self._copy, self._good)
        self._is_copied = True


class LiveConfig(LiveFile[Config]):
    def __init__(self, path: Path, copy: Path, *, or_copy: bool = False) -> None:
        super().__init__(path, copy, config.parse, or_copy=or_copy)

    def site(self, env: Mapping[str, str], runs: Path) -> Site:
        """This machine, as the file describes it."""
        launcher = Launcher(lambda: config.agents(self.current()), env, self.current)
        folder = self.path.parent
        root = self._config.worktree_root or f"{folder}-worktrees"
        return Site(launcher, folder, runs, Path(root).expanduser())
