"""Copying a commit from one repository to another, which may be on another machine."""

from __future__ import annotations

import secrets
import shutil
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from moorage.actors.machine import git as gits
from moorage.actors.machine.agent_io import PART_BYTES
from moorage.actors.machine.landing.repository import PATIENCE_S, StuckError, opened
from moorage.actors.machine.sandbox.for_git import Grants
from moorage.actors.machine.site import HeldUpError, Machine, Site
from moorage.events.model.identity import Identity

MAX_BYTES = 2 * 2**30

# Nothing if it has the whole commit, and else a word and the commits that it need not be sent.
_WANTS = """
! git rev-list --quiet --objects "$1" --not --all 2>/dev/null || exit 0
echo wanted
git rev-list --max-count=2000 --all
"""
_PACK = """
git rev-list --objects --ignore-missing --stdin > "$TMPDIR/objects"
git pack-objects --quiet --stdout < "$TMPDIR/objects" > "$1"
"""
_UNPACK = 'git index-pack --stdin < "$1"; git rev-list --quiet --objects "$2" --not --all'


class Repository(NamedTuple):
    machine: Machine
    path: str


def copy(identity: Identity, commit: str, source: Repository, to: Repository) -> None:
    """It gets no ref there, so git keeps it for two weeks unless something comes to use it."""
    if (source.machine.name, source.path) == (to.machine.name, to.path):
        return
    if not (wanted := to.machine.do(_wants, identity, to.path, commit)):
        return
    sent, taken = secrets.token_hex(8), secrets.token_hex(8)
    try:
        size = source.machine.do(_pack, identity, source.path, sent, commit, wanted[1:])
        if size > MAX_BYTES:
            raise StuckError(f"The commits to be copied are over {MAX_BYTES // 2**30} GiB.")
        for offset in range(0, size, PART_BYTES):
            to.machine.do(_write, taken, offset, source.machine.do(_read, sent, offset))
        to.machine.do(_unpack, identity, to.path, taken, commit)
    finally:
        for machine, name in ((source.machine, sent), (to.machine, taken)):
            with suppress(HeldUpError):
                machine.do(_remove, name)


def _file(site: Site, name: str) -> Path:
    """Among git's scratch folders, which are swept if a host leaves them behind."""
    folder = site.private_folder / "scratch" / name
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder / "pack"


def _wants(site: Site, identity: Identity, repository: str, commit: str) -> list[str]:
    with opened(site, identity, repository) as git:
        return git(_WANTS, commit, timeout_s=PATIENCE_S).split()


def _pack(
    site: Site, identity: Identity, repository: str, name: str, commit: str, known: list[str]
) -> int:
    file, named = _file(site, name), "".join((f"{commit}\n", *(f"^{each}\n" for each in known)))
    with opened(site, identity, repository) as git:
        git(_PACK, str(file), grants={str(file.parent): "write"}, timeout_s=PATIENCE_S, given=named)
    return file.stat().st_size


def _read(site: Site, name: str, offset: int) -> bytes:
    with _file(site, name).open("rb") as file:
        file.seek(offset)
        return file.read(PART_BYTES)


def _write(site: Site, name: str, offset: int, data: bytes) -> None:
    with _file(site, name).open("ab") as file:
        file.truncate(offset)
        file.write(data)


def _unpack(site: Site, identity: Identity, repository: str, name: str, commit: str) -> None:
    file = _file(site, name)
    with opened(site, identity, repository) as git:
        grants: Grants = {**gits.writing(repository), str(file.parent): "write"}
        git(_UNPACK, str(file), commit, grants=grants, timeout_s=PATIENCE_S)


def _remove(site: Site, name: str) -> None:
    shutil.rmtree(_file(site, name).parent, ignore_errors=True)
