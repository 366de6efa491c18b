"""Copying the sessions' images into a backup and out of it."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from moorage.storage.errors import DamagedError
from moorage.storage.folder import write_private
from moorage.storage.store import sync_path

FOLDER = "images"
_NAME = f"*/{'[0-9a-f]' * 32}.*"  # the start of its SHA-256, in its session's folder


def _files(root: Path) -> list[Path]:
    return [path for path in root.glob(_NAME) if path.suffix != ".new"]


def check(root: Path) -> None:
    for path in _files(root):
        if not hashlib.sha256(path.read_bytes()).hexdigest().startswith(path.stem):
            advice = "Delete that file to restore the rest."
            raise DamagedError(f"The image {path} is damaged, so nothing was changed. {advice}")


def copy(source: Path, target: Path, progress: Callable[[str, int, int], None]) -> None:
    files, folders = _files(source), set[Path]()
    for done, path in enumerate(files, 1):
        with suppress(FileNotFoundError):  # its session was deleted meanwhile
            data, folder = path.read_bytes(), target / path.parent.name
            for each in (target, folder):
                each.mkdir(mode=0o700, exist_ok=True)
                folders.add(each)
            write_private(folder / path.name, data)
        progress(FOLDER, done, len(files))
    for folder in folders:
        sync_path(folder)
