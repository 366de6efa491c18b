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


class Glob(NamedTuple):
    """Each of its `forms` is an absolute pattern, split into its names."""

    forms: tuple[tuple[str, ...], ...]

    def matches(self, path: str) -> bool:
        return any(_fits(form, path) for form in self.forms)


def escaped(path: str) -> str:
    return _WILDCARD.sub(r"[\g<0>]", path)


def is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


def to_allow(pattern: str, root: str, files: Files) -> Glob:
    """Links in the pattern are not followed, since an agent could make one that leads anywhere."""
    parts = _anchored(f"**/{pattern}" if _is_bare(pattern) else pattern, root, files)
    return Glob((parts if _WILDCARD.search(parts[-1]) else (*parts, "**"),))


def to_restrict(pattern: str, root: str, files: Files) -> Glob:
    """A bare name matches in any folder of the machine."""
    is_anywhere = _is_bare(pattern) or pattern.startswith("**/")
    return with_all_inside(f"/**/{pattern}" if is_anywhere else pattern, root, files)


def with_all_inside(pattern: str, root: str, files: Files) -> Glob:
    """Both as it is written, and with the links at its start followed."""
    parts = _anchored(pattern, root, files)
    fixed = tuple(takewhile(lambda part: not _WILDCARD.search(part), parts))
    real = tuple(escaped(files.real("/".join(fixed) or "/")).rstrip("/").split("/"))
    return Glob(tuple((*start, *parts[len(fixed) :], "**") for start in {fixed, real}))


def _is_bare(pattern: str) -> bool:
    return "/" not in pattern and pattern != "~"


def _anchored(pattern: str, root: str, files: Files) -> tuple[str, ...]:
    if pattern.partition("/")[0] == "~":
        root, pattern = files.home, f".{pattern[1:]}"
    return tuple(posixpath.normpath(posixpath.join(escaped(root), pattern)).rstrip("/").split("/"))


def _fits(pattern: tuple[str, ...], path: str) -> bool:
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
