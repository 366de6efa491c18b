"""Finding the repository that a directory belongs to, without git."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from moorage.actors.machine import own_git
from moorage.actors.machine.projects import is_repository, top_of

MAX_POINTER_BYTES = 8192


def main_checkout(directory: str) -> str:
    repository = repository_of(Path(directory))
    return os.path.dirname(repository) if repository.endswith("/.git") else top_of(directory)


def repository_of(directory: Path) -> str:
    """Read from the files, since a listing asks this of every session, and git is slow to start."""
    for folder in (directory, *directory.parents):
        if is_repository(folder):
            return str(_main_of(folder / ".git") or folder / ".git")
    return str(directory)


def _main_of(pointer: Path) -> Path | None:
    """Of a linked worktree. An agent can write such a pointer, but not the one that points back."""
    with suppress(OSError, ValueError, RuntimeError):
        entry = (pointer.parent / first_line(pointer).removeprefix("gitdir: ")).resolve()
        if entry == own_git.folder_of(str(pointer.parent)):
            users = Path(first_line(entry / own_git.ALTERNATES)).parent
            entries = (users / "worktrees").iterdir()
            return (
                users
                if any(first_line(each / "gitdir") == str(pointer) for each in entries)
                else None
            )
        is_listed = entry.parent.name == "worktrees"
        if is_listed and Path(os.path.normpath(entry / first_line(entry / "gitdir"))) == pointer:
            return entry.parent.parent
    return None


def first_line(path: Path) -> str:
    if not path.is_file():  # a pipe would never end
        return ""
    with path.open("rb") as file:
        return os.fsdecode(file.readline(MAX_POINTER_BYTES)).strip()
