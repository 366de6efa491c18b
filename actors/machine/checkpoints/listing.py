"""Which files a checkpoint takes: all that git does not ignore, in submodules too."""

from __future__ import annotations

import os
import re
import stat
from dataclasses import dataclass, field
from functools import cache

from moorage.actors.machine.checkpoints import processes
from moorage.actors.machine.checkpoints.processes import Command, Confiner
from moorage.actors.machine.git import GitError

MAX_FILES = 500_000
MAX_FILE_BYTES = 32 * 2**20
MAX_NEW_BYTES = 2**30
MAX_INNER_REPOSITORIES = 256

_LIST = """
git rev-parse --show-object-format --verify -q HEAD || [ $? = 1 ]
printf '\\0'
exec git ls-files -z --cached --others --exclude-standard
"""


@dataclass
class Listing:
    object_format: str
    head: str | None
    names: set[bytes]


@dataclass
class Sorted:
    """What is to be read, and what is left out. Any other name is not there."""

    files: list[bytes] = field(default_factory=list)
    lacks: dict[bytes, str] = field(default_factory=dict)
    repositories: list[bytes] = field(default_factory=list)
    size: int = 0


def command(confiner: Confiner, folder: str) -> Command:
    return confiner.quickly(confiner.in_repository(folder, _LIST))


def parse(output: bytes) -> Listing:
    facts, *names = output.split(b"\0")[:-1]
    if not (found := re.fullmatch(rb"(sha1|sha256)\n(?:([0-9a-f]{40,64})\n)?", facts)):
        raise GitError("git does not know the repository's object format.")
    return Listing(found[1].decode(), found[2].decode() if found[2] else None, set(names))


def inner(confiner: Confiner, top: str, name: bytes) -> set[bytes]:
    """The files of a submodule, or of any other repository in the tree."""
    output = processes.run(command(confiner, os.path.join(top, os.fsdecode(name))))
    return {name + b"/" + each for each in parse(output).names}


def is_placeholder(name: bytes, found: os.stat_result) -> bool:
    """While a command runs, a sandbox mounts over settings files, and makes those that it lacks."""
    is_blank = found.st_size == 0 and stat.S_ISREG(found.st_mode) and not found.st_mode & 0o333
    return is_blank and (name.startswith(b".") or b"/." in name)


def sort(top: str, names: set[bytes], into: Sorted) -> None:
    root = os.fsencode(top)

    @cache
    def is_folder(name: bytes) -> bool:
        """Itself, and not through a link."""
        if not name:
            return True
        return is_folder(name.rpartition(b"/")[0]) and stat.S_ISDIR(_mode(root + b"/" + name))

    for name in sorted({each.rstrip(b"/") for each in names}):
        path, parts = root + b"/" + name, name.lower().split(b"/")
        if b".." in parts or b"" in parts or not is_folder(name.rpartition(b"/")[0]):
            continue
        try:
            found = os.lstat(path)
        except FileNotFoundError:
            continue
        except OSError as error:
            into.lacks[name] = f"It cannot be read: {error.strerror}."
            continue
        is_link = stat.S_ISLNK(found.st_mode)
        if stat.S_ISDIR(found.st_mode):
            if os.path.lexists(path + b"/.git"):
                into.repositories.append(name)
            elif _is_absent_submodule(root, path):
                into.lacks[name] = ""
        elif not (is_link or stat.S_ISREG(found.st_mode)) or is_placeholder(name, found):
            continue
        elif b".git" in parts or (is_link and b".gitmodules" in parts):
            into.lacks[name] = "git stores no file of that name."
        elif found.st_size > MAX_FILE_BYTES:
            into.lacks[name] = f"It is over {MAX_FILE_BYTES // 2**20} MiB."
        elif not (is_link or _is_readable(path, found)):
            into.lacks[name] = "It cannot be read."
        else:
            into.files.append(name)
            into.size += found.st_size


def _mode(path: bytes) -> int:
    try:
        return os.lstat(path).st_mode
    except OSError:
        return 0


def _is_absent_submodule(root: bytes, path: bytes) -> bool:
    """One that is not checked out is an empty folder. Its files have not been deleted."""
    try:
        return os.path.isfile(root + b"/.gitmodules") and not os.listdir(path)
    except OSError:
        return False


def _is_readable(path: bytes, found: os.stat_result) -> bool:
    """In a sandbox, root is held to the permissions too."""
    if found.st_uid == os.getuid():
        return bool(found.st_mode & stat.S_IRUSR)
    return bool(found.st_mode & stat.S_IROTH) if os.getuid() == 0 else os.access(path, os.R_OK)
