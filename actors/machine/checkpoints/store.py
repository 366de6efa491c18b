"""The git folder of the host's own that holds a repository's checkpoints, each content once.

    checkpoints/STORE/git/                 objects, and refs/shelves/KEY/NAME for each tree
    checkpoints/STORE/shelves/KEY/NAME     what else is known of that capture
    checkpoints/STORE/shelves/KEY/index-*  git's record of which files it has seen

It borrows no object from the user's repository, so their `git gc` takes nothing from it. It has no
filters or hooks, and no attribute applies, so contents go in and come out as they are.
"""

from __future__ import annotations

import fcntl
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from moorage.actors.errors import LaunchError
from moorage.actors.machine.checkpoints import processes
from moorage.actors.machine.checkpoints.processes import Command
from moorage.actors.machine.site import Site
from moorage.events.model.checkpoints import Shelf

FOLDER = "checkpoints"
LOOSE_OBJECTS_PER_PACK = 2048

_ATTRIBUTES = "* -text -filter -ident !eol !working-tree-encoding !diff\n"
_SETTINGS = {
    "core.attributesFile": os.devnull,
    "core.fileMode": "true",
    "core.symlinks": "true",
    "core.ignoreCase": "false",
    "core.protectNTFS": "false",
    "core.quotePath": "false",
    "core.looseCompression": "1",
    "core.fsync": "objects",
    "core.fsyncMethod": "batch",
    "index.version": "4",
    "pack.compression": "1",
    "pack.threads": "1",
    "pack.windowMemory": "64m",
    "repack.writeBitmaps": "false",
    "repack.updateServerInfo": "false",
}
_ENVIRONMENT = processes.environment(_SETTINGS) | {"GIT_CONFIG_NOSYSTEM": "1"}


class GoneError(LaunchError):
    def __init__(self, *_: object) -> None:
        super().__init__("The session's checkpoints are gone from its machine.")


class Snapshot(msgspec.Struct, frozen=True):
    """`lacks` has the files and folders that were left out, with the reason if that is news."""

    tree: str
    head: str | None
    lacks: dict[bytes, str]


class Entry(NamedTuple):
    mode: str
    oid: str


class Change(NamedTuple):
    before: Entry | None
    after: Entry | None


class Store:
    """A shelf that is open, so that nothing is pruned meanwhile."""

    def __init__(self, folder: Path, key: str, locks: list[int]) -> None:
        self.folder, self.locks = folder, locks
        self.git_dir, self.shelf = folder / "git", folder / "shelves" / key
        self.refs = self.git_dir / "refs/shelves" / key

    def command(self, *words: str, **env: str) -> Command:
        own = _ENVIRONMENT | {"GIT_DIR": str(self.git_dir)}
        return Command(words, own | env, self.locks)

    def git(self, *words: str, given: bytes = b"", **env: str) -> bytes:
        """Only for what reads none of an agent's files, since it is not confined."""
        return processes.run(self.command("git", *words, **env), given)

    def make(self, object_format: str) -> None:
        """Aside and then moved, so that it is either whole or not there."""
        if not self.git_dir.exists():
            aside = self.shelf / "git"
            shutil.rmtree(aside, ignore_errors=True)
            options = ("--quiet", "--bare", "--template=", f"--object-format={object_format}")
            self.git("init", *options, GIT_DIR=str(aside), GIT_DEFAULT_REF_FORMAT="files")
            (aside / "info").mkdir(exist_ok=True)
            (aside / "info/attributes").write_text(_ATTRIBUTES)
            with suppress(OSError):  # another session was first
                aside.rename(self.git_dir)
            shutil.rmtree(aside, ignore_errors=True)

    def find(self, name: str) -> Snapshot | None:
        with suppress(FileNotFoundError, msgspec.DecodeError):
            return msgspec.msgpack.decode((self.shelf / name).read_bytes(), type=Snapshot)
        return None

    def need(self, name: str) -> Snapshot:
        if found := self.find(name):
            return found
        raise GoneError

    def keep(self, name: str, snapshot: Snapshot) -> None:
        self.refs.mkdir(parents=True, exist_ok=True)
        ref, record = f"{snapshot.tree}\n".encode(), msgspec.msgpack.encode(snapshot)
        for path, data in ((self.refs / name, ref), (self.shelf / name, record)):
            with (self.shelf / "draft").open("wb") as draft:
                draft.write(data)
                draft.flush()
                os.fsync(draft.fileno())
            os.replace(draft.name, path)

    def drop(self, *names: str) -> None:
        for name in names:
            (self.shelf / name).unlink(missing_ok=True)
            (self.refs / name).unlink(missing_ok=True)

    def changes(self, before: Snapshot, after: Snapshot) -> dict[bytes, Change]:
        """A file that either lacks is not among them, since nothing is known of it."""
        found = parse_changes(self.git("diff-tree", "-r", "-z", before.tree, after.tree))
        if lacks := before.lacks.keys() | after.lacks.keys():
            return {path: each for path, each in found.items() if lacks.isdisjoint(lineage(path))}
        return found

    def tree_of(self, entries: Iterable[tuple[bytes, Entry | None]]) -> str:
        listed = (f"{e.mode} {e.oid}\t".encode() + path + b"\0" for path, e in entries if e)
        index = self.fresh_index("partial-index")
        self.git("update-index", "-z", "--index-info", given=b"".join(listed), GIT_INDEX_FILE=index)
        return self.git("write-tree", GIT_INDEX_FILE=index).decode().strip()

    def fresh_index(self, name: str) -> str:
        for each in (name, f"{name}.lock"):
            (self.shelf / each).unlink(missing_ok=True)
        return str(self.shelf / name)


def parse_changes(raw: bytes) -> dict[bytes, Change]:
    """The output of `git diff-tree -r -z`."""
    words, found = raw.split(b"\0"), {}
    for line, path in zip(words[::2], words[1::2], strict=False):
        old_mode, new_mode, old, new, _ = line.decode().lstrip(":").split()
        sides = (Entry(old_mode, old), Entry(new_mode, new))
        found[path] = Change(*(each if int(each.mode) else None for each in sides))
    return found


def lineage(path: bytes) -> Iterator[bytes]:
    """The path, and each folder that it is in."""
    while path:
        yield path
        path = path.rpartition(b"/")[0]


@contextmanager
def _locked(path: Path, how: int) -> Iterator[int]:
    """Of a folder, which is made if need be. It may be erased while its lock is waited for."""
    while True:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        with ExitStack() as stack:
            try:
                stack.callback(os.close, lock := os.open(path, os.O_RDONLY))
                fcntl.flock(lock, how)
                if not os.path.samestat(os.fstat(lock), os.stat(path)):
                    continue
            except FileNotFoundError:
                continue
            yield lock
            return


def _folder(site: Site, shelf: Shelf) -> Path:
    return site.private_folder / FOLDER / shelf.store


def names(site: Site, shelf: Shelf) -> set[str]:
    """Those of the captures that are still there."""
    return names_in(site.private_folder, shelf)


def names_in(private_folder: Path, shelf: Shelf) -> set[str]:
    return {
        each.name for each in (private_folder / FOLDER / shelf.store).glob(f"shelves/{shelf.key}/*")
    }


@contextmanager
def opened(site: Site, shelf: Shelf) -> Iterator[Store]:
    """Sessions use a store at the same time, but each does one thing at a time."""
    folder = _folder(site, shelf)
    try:
        with (
            _locked(folder, fcntl.LOCK_SH) as shared,
            _locked(folder / "shelves" / shelf.key, fcntl.LOCK_EX) as own,
        ):
            yield Store(folder, shelf.key, [shared, own])
    except OSError as error:
        where = f" ({os.fsdecode(error.filename)})" if error.filename else ""
        raise LaunchError(f"{error.strerror}{where}.") from error


def inherit(site: Site, shelf: Shelf, source: Shelf, names: Iterable[str]) -> None:
    """Puts another session's captures on a shelf too, so that they outlast that session."""
    with opened(site, shelf) as store:
        theirs = Store(store.folder, source.key, store.locks)
        for name in names:
            if not store.find(name) and (snapshot := theirs.find(name)):
                store.keep(name, snapshot)


def tidy(site: Site, shelf: Shelf) -> None:
    """Packs loose objects once there are many. A capture may run meanwhile."""
    folder = _folder(site, shelf)
    with suppress(OSError, LaunchError):
        if len(os.listdir(folder / "git/objects/17")) * 256 > LOOSE_OBJECTS_PER_PACK:
            with (
                _locked(folder, fcntl.LOCK_SH) as shared,
                _locked(folder / "git", fcntl.LOCK_EX | fcntl.LOCK_NB) as packing,
            ):
                store = Store(folder, shelf.key, [shared, packing])
                store.git("repack", "-d", "--quiet")
                store.git("prune", "--expire=1.hour.ago")  # what a diff in mid-turn has left


def erase(site: Site, shelf: Shelf) -> None:
    """A session's checkpoints, with every content that no other session's have. It may repeat."""
    if not (folder := _folder(site, shelf)).exists():
        return
    with _locked(folder, fcntl.LOCK_EX) as lock:
        store = Store(folder, shelf.key, [lock])
        for each in (store.shelf, store.refs):
            shutil.rmtree(each, ignore_errors=True)
        if not any(folder.glob("shelves/*")):
            # First, so that what a crash leaves is never taken for a store.
            with suppress(FileNotFoundError):
                store.git_dir.rename(folder / f"gone-{os.urandom(4).hex()}")
            shutil.rmtree(folder)
        elif store.git_dir.exists():
            store.git("repack", "-a", "-d", "--quiet")
            store.git("prune", "--expire=now")
