"""Brings a checkout's files from one commit to the next, unless local changes are in the way.

It does what `git merge --ff-only --no-overwrite-ignore` does to files. Unlike that, it needs no
right to write the repository, since filters run, and it can go on where a crash cut it off.
Run as `python -I -S following.py OLD NEW [--dry-run]` in the checkout; it uses the standard library
alone. It prints the paths that are in the way, each with a NUL. It leaves the index that it found
in `$TMPDIR/before`, and the new one in `$TMPDIR/index`.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

SUBMODULE = "160000"


def git(*words: str, given: str = "") -> list[str]:
    done = subprocess.run(
        ["git", *words], input=os.fsencode(given), stdout=subprocess.PIPE, check=False
    )
    if done.returncode:
        sys.exit(1)  # git has said why
    return os.fsdecode(done.stdout).split("\0")[:-1]


def reading(*words: str, given: str = "") -> list[str]:
    """Git LFS stores every file that it is asked about."""
    return git("-c", f"lfs.storage={os.environ['TMPDIR']}/lfs", *words, given=given)


def staged_against(commit: str) -> set[str]:
    return set(git("diff-index", "--cached", "--name-only", "-z", commit, "--"))


def is_folder(path: str | Path) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def blocking(path: str, mode: str, changed: dict[str, list[str]]) -> Iterator[str]:
    """What git does not track, ignored or not, in the place of a new file or of its folders."""
    for above in map(str, reversed(Path(path).parents)):
        if os.path.lexists(above) and not is_folder(above):
            yield from [above] * (above not in changed)
            return
    if is_folder(path) and mode != SUBMODULE:
        inside = (str(each) for each in Path(path).rglob("*") if not is_folder(each))
        yield from (each for each in inside if each not in changed)
    elif os.path.lexists(path) and not is_folder(path):
        yield path


def in_the_way(old: str, new: str) -> list[str]:
    """A file that is already as it is to be is in nobody's way, and is staged."""
    raw = git("diff-tree", "-r", "-z", "--ignore-submodules=none", old, new)
    changed = {path: line.split() for line, path in zip(raw[::2], raw[1::2], strict=True)}
    reading("update-index", "-q", "--unmerged", "--ignore-submodules", "--refresh")
    staged = staged_against(old) & changed.keys()
    edited = reading("diff-files", "--name-only", "-z", "--diff-filter=d", "--ignore-submodules")
    found = changed.keys() & edited
    for path, (was, mode, *_, status) in changed.items():
        if status == "A" or (was == f":{SUBMODULE}" and status == "T"):
            found.update(blocking(path, mode, changed))
    found -= staged
    named = "".join(f"{path}\0" for path in found & changed.keys())
    reading("update-index", "--add", "--replace", "--info-only", "-z", "--stdin", given=named)
    return sorted((found - changed.keys()) | ((found | staged) & staged_against(new)))


def main(old: str, new: str, *options: str) -> None:
    own = os.fsdecode(subprocess.check_output(["git", "rev-parse", "--absolute-git-dir"]))[:-1]
    scratch = Path(os.environ["TMPDIR"])
    shutil.copy2(Path(own, "index"), scratch / "before")
    os.environ["GIT_INDEX_FILE"] = str(shutil.copy2(scratch / "before", scratch / "index"))
    if paths := in_the_way(old, new):
        sys.stdout.buffer.write(os.fsencode("".join(f"{path}\0" for path in paths)))
    elif not options:
        git("read-tree", "-m", "-u", old, new)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(str(error))
