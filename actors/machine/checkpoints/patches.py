"""The difference between two trees of the store, as a patch or as counts."""

from __future__ import annotations

from collections.abc import Mapping

from moorage.actors.machine.checkpoints import processes
from moorage.actors.machine.checkpoints.store import Change, Snapshot, Store
from moorage.actors.machine.testing_files import MAX_TESTS_LISTED, is_test
from moorage.events.model.checkpoints import Changes, FileChange

_COMPARE = ("diff-tree", "-r", "--find-renames", "-l1000")


def shown(path: bytes) -> str:
    return path.decode(errors="backslashreplace")


def trees(store: Store, before: Snapshot, after: Snapshot) -> tuple[str, str]:
    """Without what either lacks, which would pass for deleted or new."""
    if before.lacks.keys() == after.lacks.keys():
        return before.tree, after.tree
    return sides(store, store.changes(before, after))


def sides(store: Store, changes: Mapping[bytes, Change]) -> tuple[str, str]:
    before = store.tree_of((path, each.before) for path, each in changes.items())
    return before, store.tree_of((path, each.after) for path, each in changes.items())


def counts(store: Store, before: str, after: str) -> tuple[FileChange, ...]:
    if before == after:
        return ()
    return parse_counts(store.git(*_COMPARE, "-z", "--numstat", before, after))


def in_all(
    store: Store, start: Snapshot, now: Snapshot, known: tuple[FileChange, ...] | None
) -> Changes:
    """`known` has the counts, if they are at hand."""
    changed = counts(store, *trees(store, start, now)) if known is None else known
    gone: tuple[str, ...] = ()
    if any(not each.insertions and is_test(each.path) for each in changed):
        options = ("-z", "--name-only", "--diff-filter=D")
        names = store.git(*_COMPARE, *options, *trees(store, start, now)).split(b"\0")[:-1]
        gone = tuple(filter(is_test, map(shown, names)))[:MAX_TESTS_LISTED]
    return Changes(
        len(changed),
        sum(each.insertions or 0 for each in changed),
        sum(each.deletions or 0 for each in changed),
        gone,
    )


def parse_counts(numstat: bytes) -> tuple[FileChange, ...]:
    words, found = iter(numstat.split(b"\0")[:-1]), []
    for line in words:
        added, removed, path = line.split(b"\t", 2)
        was = None if path else shown(next(words))
        plus, minus = (None if each == b"-" else int(each) for each in (added, removed))
        found.append(FileChange(shown(path or next(words)), plus, minus, was))
    return tuple(found)


def patch(store: Store, before: str, after: str, *, binary: bool, limit: int) -> bytes:
    """Up to one byte over `limit`."""
    command = store.command("git", *_COMPARE, "--binary" if binary else "--patch", before, after)
    with processes.started(command) as job:
        return job.file().read(limit + 1)
