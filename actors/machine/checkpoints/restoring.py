"""Bringing a work tree's files to a checkpoint. Each of these may be cut off, and repeated."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress

from moorage.actors.errors import LaunchError
from moorage.actors.machine.checkpoints import capturing, patches, processes, writing
from moorage.actors.machine.checkpoints import store as stores
from moorage.actors.machine.checkpoints.processes import Confiner
from moorage.actors.machine.checkpoints.store import Change, Snapshot, Store
from moorage.actors.machine.site import Site
from moorage.events.model.checkpoints import Missing, Shelf
from moorage.events.model.identity import Identity

FILES_AT_ONCE = 256
IN_THE_WAY = "Something that no checkpoint holds is in its place, such as an ignored file."


def restore(site: Site, identity: Identity, shelf: Shelf, present: str, name: str) -> list[Missing]:
    """Only a file that is as `present` has it is changed. It returns those that are left."""
    access, top = capturing.access_of(site, identity), capturing.top_of(identity)
    with stores.opened(site, shelf) as store, processes.confining(access) as confiner:
        return _bring(store, confiner, identity, store.need(present), store.need(name), (), top)


def lay(
    site: Site, identity: Identity, shelf: Shelf, name: str, spared: tuple[str, str] | None = None
) -> list[Missing]:
    """Over a new worktree. What was added between the two `spared` captures is not deleted."""
    access, top = capturing.access_of(site, identity), capturing.top_of(identity)
    with stores.opened(site, shelf) as store, processes.confining(access) as confiner:
        wanted, present = store.need(name), capturing.take(store, confiner, top)
        added = store.changes(*map(store.need, spared)) if spared else {}
        kept = {path for path, change in added.items() if change.before is None}
        return _bring(store, confiner, identity, present, wanted, kept, top)


def _bring(
    store: Store,
    confiner: Confiner,
    identity: Identity,
    present: Snapshot,
    wanted: Snapshot,
    spared: Collection[bytes],
    top: str,
) -> list[Missing]:
    changes = store.changes(present, wanted)
    changes = {path: each for path, each in changes.items() if each.after or path not in spared}
    if rules := {p: each for p, each in changes.items() if os.path.basename(p) == b".gitignore"}:
        # A file that was ignored then, such as `.env`, is not in the checkpoint but was there.
        _apply(store, top, rules)
        seen = store.changes(capturing.take(store, confiner, top), wanted)
        changes = {path: each for path, each in changes.items() if each.after or path in seen}
    left = _apply(store, top, changes)
    if not f"{os.path.realpath(identity.cwd)}/".startswith(f"{top}/"):
        raise LaunchError(f"In that checkpoint, {identity.cwd} is a link that leads out of {top}.")
    with suppress(OSError):
        os.makedirs(identity.cwd, exist_ok=True)  # a checkpoint has no empty folders
    return [*left, *capturing.missing(present, wanted)]


def _apply(store: Store, top: str, changes: Mapping[bytes, Change]) -> list[Missing]:
    """Deletions come first, since a file may stand where a folder is wanted."""
    deleted = [(path, b"") for path, change in changes.items() if change.after is None]
    written = [(path, change.after.oid) for path, change in changes.items() if change.after]
    left = []
    for files in (deleted, _contents(store, written)):
        for path, data in files:
            try:
                if changes[path].after:
                    writing.write(top, path, changes[path], data)
                else:
                    writing.delete(top, path, changes[path].before)
            except writing.InTheWayError:
                left.append(Missing(patches.shown(path), IN_THE_WAY))
            except OSError as error:
                left.append(Missing(patches.shown(path), f"{error.strerror}."))
    return left


def _contents(store: Store, files: Sequence[tuple[bytes, str]]) -> Iterator[tuple[bytes, bytes]]:
    for start in range(0, len(files), FILES_AT_ONCE):
        batch = files[start : start + FILES_AT_ONCE]
        asked = "".join(f"{oid}\n" for _, oid in batch).encode()
        with processes.started(store.command("git", "cat-file", "--batch"), asked) as job:
            output = job.file()
            for path, _ in batch:
                if not (size := output.readline().split()[-1]).isdigit():
                    raise LaunchError(f"The store of checkpoints has lost {patches.shown(path)}.")
                yield path, output.read(int(size) + 1)[:-1]
