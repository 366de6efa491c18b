"""Putting a work tree's files into the store. Nothing of the user's repository is written."""

from __future__ import annotations

import hashlib
import os
from contextlib import suppress
from itertools import islice
from pathlib import Path

from moorage.actors.errors import LaunchError
from moorage.actors.machine.checkpoints import listing, patches, processes
from moorage.actors.machine.checkpoints import store as stores
from moorage.actors.machine.checkpoints.listing import Listing, Sorted
from moorage.actors.machine.checkpoints.processes import Command, Confiner
from moorage.actors.machine.checkpoints.store import Snapshot, Store
from moorage.actors.machine.git import Access, GitError, access_for
from moorage.actors.machine.site import Site
from moorage.events.model.checkpoints import Capture, Missing, Shelf
from moorage.events.model.identity import Identity

MISSING_LISTED, PACKED_FROM, SPLIT_FROM = 20, 200, 5000
LATEST = "latest"  # keeps the contents that the index names from being pruned

# git writes "big" files into one pack, which for many is far quicker than a file for each. It loses
# that pack if it syncs in a batch, and has also written a link.
_INTO_ONE_PACK = "-c core.bigFileThreshold=1 -c core.fsyncMethod=fsync"
_KNOWN = "git diff-files -z --name-only; printf '/\\0'; exec git ls-files -z"


def access_of(site: Site, identity: Identity) -> Access:
    env = site.launcher.launch_env(identity, None) or os.environ
    return access_for(site, env, identity.settings)


def top_of(identity: Identity) -> str:
    assert identity.checkout is not None
    top = identity.checkout.top
    if not os.path.isdir(top) or os.path.realpath(top) != top:
        raise LaunchError(f"The session's directory {top} is gone.")
    return top


def capture(
    site: Site,
    identity: Identity,
    shelf: Shelf,
    name: str,
    previous: str | None,
    first: str | None = None,
) -> Capture:
    """A repeat gives what the first try has kept, whatever the files are by then."""
    with stores.opened(site, shelf) as store:
        if (snapshot := store.find(name)) is None:
            with processes.confining(access_of(site, identity)) as confiner:
                snapshot = take(store, confiner, top_of(identity), name)
        before = store.find(previous) if previous else None
        changed = patches.counts(store, *patches.trees(store, before, snapshot)) if before else ()
        start = store.find(first) if first else None
        known = changed if first == previous else None
        in_all = patches.in_all(store, start, snapshot, known) if start else None
    lacking = missing(snapshot)
    return Capture(
        name,
        snapshot.head,
        len(changed),
        sum(each.insertions or 0 for each in changed),
        sum(each.deletions or 0 for each in changed),
        tuple(islice(lacking, MISSING_LISTED)),
        len(lacking),
        in_all,
    )


def missing(*snapshots: Snapshot) -> list[Missing]:
    lacks = {path: reason for each in snapshots for path, reason in each.lacks.items() if reason}
    return [Missing(patches.shown(path), reason) for path, reason in lacks.items()]


def index_name(top: str) -> str:
    return f"index-{hashlib.sha256(os.fsencode(top)).hexdigest()[:16]}"


def take(store: Store, confiner: Confiner, top: str, name: str = LATEST) -> Snapshot:
    index = store.shelf / index_name(top)
    Path(f"{index}.lock").unlink(missing_ok=True)  # of a git that was killed
    snapshot = None
    # A file may change while it is read, and an index may name what has been pruned.
    if index.exists() or _borrow(store, index):
        with suppress(GitError):
            snapshot = _take(store, confiner, top, str(index))
    if snapshot is None:
        snapshot = _take(store, confiner, top, store.fresh_index(index.name))
    store.keep(name, snapshot)
    return snapshot


def _borrow(store: Store, index: Path) -> bool:
    """With that of another session in the same tree, not every file has to be read again."""
    for other in store.folder.glob(f"shelves/*/{index.name}"):
        with suppress(FileNotFoundError), other.open("rb") as source:
            written_ns, draft = os.fstat(source.fileno()).st_mtime_ns, store.shelf / "draft"
            draft.write_bytes(source.read())
            os.utime(draft, ns=(written_ns, written_ns))  # git doubts any file that is as new
            draft.replace(index)
            return True
    return False


def _take(store: Store, confiner: Confiner, top: str, index: str) -> Snapshot:
    def on_files(script: str) -> Command:
        words = ("/bin/sh", "-ec", f'cd -- "$0"\n{script}', top)
        own = store.command(*words, GIT_WORK_TREE=top, GIT_INDEX_FILE=index)
        return confiner.quickly(own, store.folder)

    with processes.started(listing.command(confiner, top)) as job:
        seen = processes.run(on_files(_KNOWN)) if os.path.exists(index) else b"/\0"
        listed = listing.parse(job.output())
    store.make(listed.object_format)
    changed, known = (set(each.split(b"\0")[:-1]) for each in seen.split(b"/\0"))
    found = _to_read(confiner, top, listed, changed, known)
    if dropped := ((known - listed.names) | changed).difference(found.files):
        processes.run(on_files("exec git update-index --force-remove -z --stdin"), _joined(dropped))
    if found.files:
        packing = _INTO_ONE_PACK * (len(found.files) > PACKED_FROM)
        # Writing the whole of a large index would be a third of each capture.
        split = "--split-index" * (not known and len(listed.names) > SPLIT_FROM)
        adding = on_files(
            f"exec git {packing} update-index {split} --add --remove --replace -z --stdin"
        )
        processes.run(adding, _joined(found.files))
    tree = store.git("write-tree", GIT_INDEX_FILE=index).decode().strip()
    return Snapshot(tree, listed.head, found.lacks)


def _joined(names: set[bytes] | list[bytes]) -> bytes:
    return b"\0".join(names) + b"\0"


def _to_read(
    confiner: Confiner, top: str, listed: Listing, changed: set[bytes], known: set[bytes]
) -> Sorted:
    """It adds the files of inner repositories to `listed`."""
    hidden = set(confiner.unseen_in(top))
    found, names, done = Sorted(lacks=dict.fromkeys(sorted(hidden), "")), listed.names, 0
    while True:
        if len(listed.names) > listing.MAX_FILES:
            raise LaunchError(f"{top} has over {listing.MAX_FILES:,} files that are not ignored.")
        due = (names - known) | (names & changed)
        if hidden:
            due = {name for name in due if hidden.isdisjoint(stores.lineage(name))}
        listing.sort(top, due, found)
        if found.size > listing.MAX_NEW_BYTES:
            size = f"{listing.MAX_NEW_BYTES // 2**30} GiB"
            raise LaunchError(f"{top} has over {size} of new files. Have git ignore some of them.")
        if done == len(found.repositories):
            return found
        name, names, done = found.repositories[done], set(), done + 1
        try:
            if done > listing.MAX_INNER_REPOSITORIES:
                raise GitError(f"The tree has over {listing.MAX_INNER_REPOSITORIES} repositories.")
            names = listing.inner(confiner, top, name) - listed.names
        except GitError as error:
            found.lacks[name] = str(error)
        listed.names |= names
