"""From the bytes on disk to the form in which git keeps a file, which is what `git apply` expects.

They differ only under a filter, such as Git LFS, or a conversion of line ends or encoding.
"""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping, Sequence

from moorage.actors.machine.checkpoints import processes
from moorage.actors.machine.checkpoints.processes import Confiner
from moorage.actors.machine.checkpoints.store import Entry, Store

MAX_CONVERTED = 500  # each takes a process. Any further ones are shown as they are on disk.

_ATTRIBUTES = """
git config --type=bool core.autocrlf 2>/dev/null || true
printf '\\0'
exec git check-attr -z --stdin filter ident working-tree-encoding eol
"""
_SETTINGS = "git config -z --show-scope --name-only --list"
_CONVERT = """
mkdir "$TMPDIR/objects"
export GIT_OBJECT_DIRECTORY="$TMPDIR/objects"
at=0
for path; do
    git -c lfs.storage="$TMPDIR/lfs" hash-object -w --stdin --path="$path" < "$TMPDIR/$at"
    at=$((at + 1))
done > "$TMPDIR/names"
cat "$TMPDIR/names"
printf '\\0'
exec git pack-objects --quiet --stdout < "$TMPDIR/names"
"""


def converted_paths(confiner: Confiner, top: str, paths: Collection[bytes]) -> set[bytes]:
    command = confiner.quickly(confiner.in_repository(top, _ATTRIBUTES))
    autocrlf, *words = processes.run(command, b"".join(p + b"\0" for p in paths)).split(b"\0")
    if autocrlf == b"true\n":
        return set(paths)
    values = zip(words[::3], words[2::3], strict=False)
    return {path for path, value in values if value not in (b"unspecified", b"unset", b"lf")}


def convert(
    store: Store, confiner: Confiner, top: str, files: Sequence[tuple[bytes, Entry]]
) -> Mapping[tuple[bytes, Entry], Entry]:
    """By the user's global filters. One in the repository's settings may be the agent's."""
    listed = processes.run(confiner.quickly(confiner.in_repository(top, _SETTINGS)))
    words = os.fsdecode(listed).split("\0")
    settings = {
        name: "false" if name.endswith("required") else ""
        for scope, name in zip(words[::2], words[1::2], strict=False)
        if scope in ("local", "worktree") and name.startswith("filter.")
    }
    for at, (_, entry) in enumerate(files):  # before anything has run that could leave a link
        (confiner.box.scratch / str(at)).write_bytes(store.git("cat-file", "blob", entry.oid))
    paths = (os.fsdecode(path) for path, _ in files)
    command = confiner.in_repository(top, _CONVERT, *paths, settings=settings)
    names, _, pack = processes.run(confiner.fully(command)).partition(b"\0")
    store.git("unpack-objects", "-q", given=pack)
    pairs = zip(files, names.decode(errors="replace").split(), strict=False)
    return {file: Entry(file[1].mode, oid) for file, oid in pairs}


def borrow(store: Store, confiner: Confiner, top: str, oids: Collection[str]) -> None:
    """Copies contents from the user's repository."""
    command = confiner.quickly(confiner.in_repository(top, "git pack-objects --quiet --stdout"))
    pack = processes.run(command, "".join(f"{oid}\n" for oid in oids).encode())
    store.git("unpack-objects", "-q", given=pack)
