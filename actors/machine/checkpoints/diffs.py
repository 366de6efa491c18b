"""What a session has changed: in one turn, or from its start to its files as they are now."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Literal

from moorage.actors.machine.checkpoints import capturing, forms, patches, processes, upstream
from moorage.actors.machine.checkpoints import store as stores
from moorage.actors.machine.checkpoints.processes import Confiner
from moorage.actors.machine.checkpoints.store import Change, Entry, GoneError, Snapshot, Store
from moorage.actors.machine.site import Site
from moorage.events.model.checkpoints import FileChange, Missing, Shelf
from moorage.events.model.identity import Identity

# To be read, with binary files only named; to be applied; and as counts alone.
Form = Literal["text", "exact", "stat"]
LIMITS: dict[Form, int] = {"text": 4 * 2**20, "exact": 64 * 2**20, "stat": 0}


@dataclass(frozen=True)
class Difference:
    """`patch` may be one byte over its limit, which shows that it is cut off."""

    patch: bytes = b""
    files: tuple[FileChange, ...] = ()
    missing: tuple[Missing, ...] = ()


def between(
    site: Site,
    identity: Identity,
    shelf: Shelf,
    names: tuple[str, str | None],
    since_ms: int,
    form: Form,
) -> Difference:
    """Two captures or, with no second name, the session's own work since the first."""
    assert identity.checkout is not None
    if names[0] not in stores.names(site, shelf):
        raise GoneError
    access, top = capturing.access_of(site, identity), identity.checkout.top
    with stores.opened(site, shelf) as store, processes.confining(access) as confiner:
        before, foreign = store.need(names[0]), dict[bytes, Entry | None]()
        if names[1]:
            after = store.need(names[1])
        else:
            after = capturing.take(store, confiner, capturing.top_of(identity))
            if before.head and after.head and before.head != after.head:
                foreign = upstream.taken_in(
                    confiner, identity, top, before.head, after.head, since_ms
                )
        trees = _trees(store, confiner, top, before, after, foreign)
        missing = tuple(capturing.missing(before, after)[: capturing.MISSING_LISTED])
        if form == "stat":
            return Difference(files=patches.counts(store, *trees), missing=missing)
        patch = patches.patch(store, *trees, binary=form == "exact", limit=LIMITS[form])
        return Difference(patch, missing=missing)


def _trees(
    store: Store,
    confiner: Confiner,
    top: str,
    before: Snapshot,
    after: Snapshot,
    foreign: dict[bytes, Entry | None],
) -> tuple[str, str]:
    changes = store.changes(before, after)
    if undone := foreign.keys() - changes.keys():
        changes |= _undone(store, top, after, undone)
    foreign = {path: entry for path, entry in foreign.items() if path in changes}
    paths = set[bytes]()
    if changes and os.path.lexists(f"{top}/.git"):
        paths = forms.converted_paths(confiner, top, changes)
    if not (paths or foreign):
        return patches.trees(store, before, after)
    files = [
        (path, side)
        for path in sorted(paths)[: forms.MAX_CONVERTED]
        for side in changes[path]
        if side and side.mode.startswith("100")
    ]
    stored = forms.convert(store, confiner, top, files) if files else {}
    for path, change in changes.items():
        old, new = (side and stored.get((path, side), side) for side in change)
        changes[path] = Change(foreign.get(path, old), new)
    changes = {path: each for path, each in changes.items() if each.before != each.after}
    if borrowed := {old.oid for path, (old, _) in changes.items() if old and path in foreign}:
        forms.borrow(store, confiner, top, borrowed)
    return patches.sides(store, changes)


def _undone(store: Store, top: str, now: Snapshot, paths: set[bytes]) -> dict[bytes, Change]:
    """Files that others have changed, and that the session has put back as they were."""
    found: dict[bytes, Change] = {}
    for line in store.git("ls-tree", "-r", "-z", now.tree).split(b"\0")[:-1]:
        facts, _, path = line.partition(b"\t")
        if path in paths:
            mode, _, oid = facts.decode().split()
            found[path] = Change(None, Entry(mode, oid))
    # In a sparse checkout, a file that is not there has not been deleted.
    folders = (os.path.join(os.fsencode(top), os.path.dirname(path)) for path in paths)
    absent = (p for p, folder in zip(paths, folders, strict=True) if os.path.isdir(folder))
    unknown = now.lacks.keys()
    deleted = (path for path in absent if unknown.isdisjoint(stores.lineage(path)))
    return dict.fromkeys(deleted, Change(None, None)) | found
