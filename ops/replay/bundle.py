"""A bundle: one session in one file, as gzipped JSON Lines.

{"format": "moorage-bundle", "version": 1, "moorage": "…"}
{"position": 1, …}       one line for each commit
{"at": …, "frame": …}    one line for each frame
{"commits": N, "frames": N, "sha256": "…"}    the digest of all the lines above
"""

from __future__ import annotations

import gzip
import hashlib
import os
import tempfile
import zlib
from array import array
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import IO, TypeVar

import msgspec

from moorage.events.decider.schema import Commit
from moorage.ops.errors import MoorageError
from moorage.ops.replay.log_source import Recording
from moorage.storage.frames import KeptFrame

T = TypeVar("T", Commit, KeptFrame)

FORMAT = "moorage-bundle"
VERSION = 1
MAX_HEADER_BYTES = 4096
MAX_LINE_BYTES = 256 * 2**20
MAX_UNPACKED_BYTES = 16 * 2**30
LAST_TIME_MS = 10**13
_GZIP_MAGIC = b"\x1f\x8b"
_COMMIT = msgspec.json.Decoder(Commit)
_FRAME = msgspec.json.Decoder(KeptFrame)


class Header(msgspec.Struct, frozen=True):
    format: str
    version: int
    moorage: str = "?"


class Trailer(msgspec.Struct, frozen=True):
    commits: int
    frames: int
    sha256: str


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A private file that appears at `path` only once it is whole."""
    if path.exists() and not path.is_file():
        raise MoorageError(f"{path} is not a file. Name one to write.")
    try:
        descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".moorage-")
        try:
            with open(descriptor, "wb") as file:
                yield file
            os.replace(draft, path)
        finally:
            Path(draft).unlink(missing_ok=True)
    except OSError as error:
        raise MoorageError(f"{path} cannot be written: {error.strerror}.") from error


def write(recording: Recording, path: Path) -> Trailer:
    digest = hashlib.sha256()
    with replacing(path) as file, gzip.GzipFile("", "wb", 6, file, mtime=0) as packed:

        def add(value: object) -> int:
            line = msgspec.json.encode(value) + b"\n"
            digest.update(line)
            packed.write(line)
            return 1

        add(Header(FORMAT, VERSION, version("moorage")))
        counts = sum(map(add, recording.commits())), sum(map(add, recording.frames()))
        add(trailer := Trailer(*counts, digest.hexdigest()))
    return trailer


class Bundle(Recording):
    """Checked whole, and unpacked into `scratch`, before any of it is believed."""

    def __init__(self, path: Path, scratch: IO[bytes]) -> None:
        self._path = path
        self._scratch = scratch
        self._offsets = array("Q", [0])
        with path.open("rb") as file:
            packed = file.peek(2)[:2] == _GZIP_MAGIC
            try:
                self.length = self._unpack(gzip.GzipFile(fileobj=file) if packed else file).commits
            except EOFError as error:
                raise self._cut_short() from error
            except (gzip.BadGzipFile, zlib.error) as error:
                raise self._edited("it fails its checksum") from error

    def _unpack(self, file: IO[bytes] | gzip.GzipFile) -> Trailer:
        line = file.readline(MAX_HEADER_BYTES)
        self._check_header(line)
        digest, trailer = hashlib.sha256(line), None
        while line := file.readline(MAX_LINE_BYTES):
            if trailer:
                raise self._edited("it goes on after its end")
            if len(line) == MAX_LINE_BYTES or self._offsets[-1] > MAX_UNPACKED_BYTES:
                raise MoorageError(f"{self._path} has a line over 256 MiB, or over 16 GiB in all.")
            if b'"commits"' in line[:16]:
                with suppress(ValueError):
                    trailer = msgspec.json.decode(line, type=Trailer)
                    continue
            digest.update(line)
            self._offsets.append(self._offsets[-1] + self._scratch.write(line))
        if trailer is None:
            raise self._cut_short()
        counted = trailer.commits > 0 and trailer.frames == len(self._offsets) - 1 - trailer.commits
        if trailer.sha256 != digest.hexdigest() or not counted or trailer.frames < 0:
            raise self._edited("it fails its checksum")
        self._scratch.flush()
        return trailer

    def _check_header(self, line: bytes) -> None:
        header = None
        with suppress(ValueError, RecursionError):
            header = msgspec.json.decode(line.removeprefix(b"\xef\xbb\xbf"), type=Header)
        if header is None and line and b'{"format":"moorage-bundle"'.startswith(line[:26]):
            raise self._cut_short() if b"\n" not in line else self._edited("its header is broken")
        if header is None or header.format != FORMAT:
            raise MoorageError(f"{self._path} is not a bundle. `moorage export` makes one.")
        if header.version > VERSION:
            raise MoorageError(
                f"{self._path} is from a newer Moorage ({header.moorage[:40]}), and has format "
                f"{header.version}. Upgrade Moorage to read it."
            )

    def _cut_short(self) -> MoorageError:
        return MoorageError(f"{self._path} is cut short. Copy or export it again.")

    def _edited(self, how: str) -> MoorageError:
        return MoorageError(f"{self._path} was edited or damaged after its export: {how}.")

    def _lines(self, decoder: msgspec.json.Decoder[T], first: int, last: int) -> Iterator[T]:
        offsets, descriptor = self._offsets, self._scratch.fileno()
        for index in range(first - 1, last):
            line = os.pread(descriptor, offsets[index + 1] - offsets[index], offsets[index])
            try:
                record = decoder.decode(line)
            except (ValueError, RecursionError) as error:
                raise MoorageError(
                    f"Line {index + 2} of {self._path} cannot be read: {error}. "
                    "If it is from a newer Moorage, upgrade."
                ) from error
            if not 0 <= record.at <= LAST_TIME_MS:
                raise self._edited(f"line {index + 2} has an impossible time")
            yield record

    def commits(self, first: int = 1, last: int | None = None) -> Iterator[Commit]:
        for position, commit in enumerate(self._lines(_COMMIT, first, last or self.length), first):
            if commit.position != position or not commit.events:
                raise self._edited(f"position {position} is missing")
            yield commit

    def frames(self) -> Iterator[KeptFrame]:
        return self._lines(_FRAME, self.length + 1, len(self._offsets) - 1)
