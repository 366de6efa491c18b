"""The diff of a session whose files have been freed. Like its images, it is a file of its own."""

from __future__ import annotations

from contextlib import suppress
from typing import TypeVar

import msgspec

from moorage.storage.folder import DataFolder, write_private

T = TypeVar("T")


def save(folder: DataFolder, session_id: str, diff: object) -> None:
    (own := folder.diffs / session_id.lower()).mkdir(mode=0o700, parents=True, exist_ok=True)
    write_private(own / "final", msgspec.msgpack.encode(diff))


def load(folder: DataFolder, session_id: str, kind: type[T]) -> T | None:
    with suppress(FileNotFoundError, msgspec.DecodeError):
        return msgspec.msgpack.decode(
            (folder.diffs / session_id.lower() / "final").read_bytes(), type=kind
        )
    return None
