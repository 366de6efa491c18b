"""What a confined command sees of the machine's files."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from moorage.actors.codecs.needs import Needs
from moorage.actors.machine.sandbox import paths
from moorage.actors.machine.sandbox.bubblewrap import Mount

TMP, RUN = Path("/tmp"), Path("/run")
READ, WRITE, EMPTY = Mount("read"), Mount("write"), Mount("empty")


@dataclass(frozen=True)
class Files:
    """`scratch` is the run's own, and goes with it. `used` is what it must be able to read."""

    cwd: Path
    writes_cwd: bool
    writable: Sequence[Path]
    hidden: Sequence[Path]
    private: Sequence[Path]
    scratch: Path
    used: Sequence[Path]
    fixed: Sequence[Path] = ()
    of_run: Sequence[Path] = ()


def planned(files: Files, needs: Needs, env: Mapping[str, str]) -> dict[Path, Mount]:
    """It makes the throwaway folders, and the agent's state folders if they are missing."""
    mounts = {TMP: _throwaway(files.scratch), RUN: EMPTY, **_brought_back(files.used)}
    mounts |= dict.fromkeys(files.writable, WRITE)
    mounts[files.cwd] = WRITE if files.writes_cwd else READ
    opened = [path for path, mount in mounts.items() if mount == WRITE]
    own = _agents_own(needs, files.scratch, env)
    hidden = [path for path in files.hidden if path not in own]
    sockets = _sockets(mounts | dict.fromkeys((*hidden, *files.private), EMPTY) | own, opened)
    git = [*files.fixed, *(_of_git(files.cwd) if files.writes_cwd else ())]
    mounts |= dict.fromkeys(paths.holders(opened, (*hidden, *files.private, *git, *own)), WRITE)
    mounts |= dict.fromkeys(git, READ) | own
    (blank := files.scratch / "blank").touch()
    for path in (*hidden, *sockets):
        mounts[path] = EMPTY if path.is_dir() else Mount("read", blank)
    outside = {at: how for at, how in mounts.items() if not _is_in(at, files.private)}
    mounts = outside | dict.fromkeys(files.private, EMPTY) | dict.fromkeys(files.of_run, READ)
    # Codex's sandbox looks up where its /tmp really is, and fails if that is not there.
    if needs.nests_a_sandbox and (source := mounts[TMP].source):
        mounts[source] = WRITE
    return mounts


def _is_in(path: Path, folders: Iterable[Path]) -> bool:
    return any(map(path.is_relative_to, folders))


def _throwaway(scratch: Path) -> Mount:
    return Mount("write", Path(tempfile.mkdtemp(dir=scratch)))


def _brought_back(used: Sequence[Path]) -> dict[Path, Mount]:
    """`/tmp` and `/run` hold other programs' sockets, so only what it uses there is left."""
    there = [each for each in used if ".." not in each.parts and os.path.exists(each)]
    in_tmp = (TMP / each.parts[2] for each in there if TMP in each.parents)
    in_run = (each for each in there if RUN in each.parents)
    return dict.fromkeys(paths.outermost((*in_tmp, *in_run)), READ)


def _sockets(mounts: Mapping[Path, Mount], opened: Sequence[Path]) -> list[Path]:
    """Those that it would see, but for any in a folder that it was given."""

    def is_seen(path: Path) -> bool:
        nearest = next((mounts[at] for at in (path, *path.parents) if at in mounts), READ)
        return nearest in (READ, WRITE)

    return [at for at in paths.listening_sockets() if is_seen(at) and not _is_in(at, opened)]


def _of_git(cwd: Path) -> list[Path]:
    """What would have the user's own git run a program. A link is not followed out."""
    git = cwd / ".git"
    kept = (git / "config", git / "hooks") if git.is_dir() else (git,)
    return [path for path in kept if path.exists() and path == path.resolve()]


def _agents_own(needs: Needs, scratch: Path, env: Mapping[str, str]) -> dict[Path, Mount]:
    """In a home it can add files, which are thrown away, and change only its state.

    So it cannot leave a hook or a plugin there for the same program to run unconfined.
    """
    mounts = {}
    for home in (paths.real(each, env) for each in needs.homes):
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        mounts[home] = cover = _throwaway(scratch)
        assert cover.source is not None
        for entry in home.iterdir():
            if entry.is_symlink():
                (cover.source / entry.name).symlink_to(entry.readlink())
            elif not entry.is_socket():
                mounts[entry] = READ
    for names, how in ((needs.state, WRITE), (needs.fixed, READ), (needs.scratch, None)):
        for path in (paths.real(each, env) for each in names):
            if not path.exists():
                path.mkdir(mode=0o700, parents=True, exist_ok=True)
            mounts[path] = how or _throwaway(scratch)
    for names, how in ((needs.logins, WRITE), (needs.reads, READ)):
        mounts |= {path: how for each in names if (path := paths.real(each, env)).exists()}
    return mounts
