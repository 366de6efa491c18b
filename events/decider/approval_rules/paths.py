"""Comparing paths with the globs of rules."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from itertools import takewhile
from typing import NamedTuple

_WILDCARD = re.compile(r"[*?\[]")


class Files(NamedTuple):
    """A machine's. `resolve` follows the links in a path, or gives None if it cannot."""

    home: str
    private_folder: str
    resolve: Callable[[str], str | None] = posixpath.normpath

    def expanded(self, path: str) -> str:
        return self.home + path[1:] if path.partition("/")[0] == "~" else path

    def real(self, path: str) -> str:
        return self.resolve(path) or posixpath.normpath(path)

    def meanings(self, path: str, directory: str) -> set[str | None]:
        """Agents differ in whether they expand `~`, drop `..` first, and follow a last link."""
        spellings = {posixpath.join(directory, each) for each in (path, self.expanded(path))}
        found: set[str | None] = set()
        for each in spellings | set(map(posixpath.normpath, spellings)):
            folder, name = posixpath.split(each)
            parent = self.resolve(folder)
            found |= {self.resolve(each), parent and posixpath.normpath(f"{parent}/{name}")}
        return found


def escaped(path: str) -> str:
    return _WILDCARD.sub(r"[\g<0>]", path)


def is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


def allows(pattern: str, path: str, root: str, files: Files) -> bool:
    """Links in the pattern are not followed, since an agent could make one that leads anywhere."""
    if "/" not in pattern and pattern != "~":
        pattern = f"**/{pattern}"
    parts = _anchored(pattern, root, files)
    return _fits(parts if _WILDCARD.search(parts[-1]) else [*parts, "**"], path)


def restricts(pattern: str, path: str, root: str, files: Files) -> bool:
    """A bare name matches in any folder of the machine, and a folder has all that is in it."""
    if ("/" not in pattern and pattern != "~") or pattern.startswith("**/"):
        pattern = f"/**/{pattern}"
    return covers(pattern, path, root, files)


def covers(pattern: str, path: str, root: str, files: Files) -> bool:
    parts = _anchored(pattern, root, files)
    fixed = list(takewhile(lambda part: not _WILDCARD.search(part), parts))
    real = escaped(files.real("/".join(fixed) or "/")).rstrip("/").split("/")
    return any(_fits([*start, *parts[len(fixed) :], "**"], path) for start in (fixed, real))


def _anchored(pattern: str, root: str, files: Files) -> list[str]:
    if pattern.partition("/")[0] == "~":
        root, pattern = files.home, f".{pattern[1:]}"
    return posixpath.normpath(posixpath.join(escaped(root), pattern)).rstrip("/").split("/")


def _fits(pattern: list[str], path: str) -> bool:
    names = path.rstrip("/").split("/")
    taken = {0}  # the numbers of names that the pattern so far can stand for
    for part in pattern:
        if part == "**":
            taken = set(range(min(taken), len(names) + 1))
        else:
            taken = {at + 1 for at in taken if at < len(names) and fnmatchcase(names[at], part)}
        if not taken:
            return False
    return len(names) in taken
