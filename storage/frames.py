"""An agent's own frames, redacted, in files beside the log. They serve debugging alone.

So they are not synced, and a write that fails is dropped. The oldest go when the limit is reached.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

FILES_PER_SESSION = 4


class KeptFrame(msgspec.Struct, frozen=True, omit_defaults=True):
    """`place` only rises within one fence and direction. `count` frames were like this one."""

    at: int
    fence: int
    direction: Literal["from_agent", "to_agent"]
    place: int
    frame: object
    count: int = 1


_FRAME = msgspec.json.Decoder(KeptFrame)


class FrameFiles:
    def __init__(self, folder: Path, max_bytes: int = 0) -> None:
        self._folder = folder
        self._file_bytes = max_bytes // FILES_PER_SESSION
        self._latest: int | None = None

    def beside(self, name: str) -> FrameFiles:
        return FrameFiles(self._folder.with_name(name))

    def _numbers(self) -> list[int]:
        return sorted(int(path.name) for path in self._folder.glob("*") if path.name.isdigit())

    def add(self, frames: Sequence[KeptFrame]) -> None:
        if not (frames and self._file_bytes):
            return
        # The break comes first, so that a line torn by a crash spoils no other.
        lines = [b"\n" + msgspec.json.encode(frame) for frame in frames]
        together = b"".join(lines)
        with suppress(OSError):
            for each in [together] if len(together) <= self._file_bytes // 4 else lines:
                if len(each) <= self._file_bytes:
                    self._append(each)

    def _append(self, line: bytes) -> None:
        if self._latest is None:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._latest = max(self._numbers(), default=0)
        file = os.open(f"{self._folder}/{self._latest}", os.O_WRONLY | os.O_CREAT, 0o600)
        try:
            if os.lseek(file, 0, os.SEEK_END) + len(line) <= self._file_bytes:
                os.write(file, line)
                return
        finally:
            os.close(file)
        self._latest += 1
        for old in self._numbers()[: 1 - FILES_PER_SESSION]:
            (self._folder / str(old)).unlink()
        self._append(line)

    def read(self) -> Iterator[KeptFrame]:
        """Oldest first, less those that a new host read or wrote a second time."""
        reached: dict[tuple[int, str], int] = {}
        for number in self._numbers():
            with suppress(FileNotFoundError), (self._folder / str(number)).open("rb") as file:
                for line in file:
                    with suppress(msgspec.DecodeError, UnicodeDecodeError):
                        frame = _FRAME.decode(line)
                        if frame.place > reached.get((frame.fence, frame.direction), -1):
                            reached[frame.fence, frame.direction] = frame.place
                            yield frame

    def remove(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
