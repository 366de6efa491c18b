"""Fills a new worktree: its files, its submodules, and the ignored files that it is to have.

It runs in git's sandbox, since filters may start any program and an agent may have planted links.
Run as `python -I -S filling.py TREE SOURCE REPOSITORY`; it uses the standard library alone. Each
line of its output is a note for the journal.
"""

from __future__ import annotations

import os
import shutil
import stat
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

INCLUDE_FILE = ".worktreeinclude"
MAX_INCLUDED_FILES, MAX_INCLUDED_BYTES = 200_000, 4 * 2**30
MAX_NESTING = 8
NAMES_SHOWN = 5


class FillingError(Exception):
    pass


def git(
    folder: Path,
    *words: str,
    given: str = "",
    may_fail: bool = False,
    env: dict[str, str] | None = None,
) -> str:
    done = subprocess.run(
        ["git", "-C", folder, *words],
        input=os.fsencode(given),
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL if may_fail else None,
        env={**os.environ, **(env or {})},
        check=False,
    )
    if done.returncode and not may_fail:
        sys.exit(1)  # git has said why
    return os.fsdecode(done.stdout)


def listed(output: str) -> list[str]:
    return output.split("\0")[:-1]


def settings(folder: Path, *words: str) -> list[tuple[str, str]]:
    found = listed(git(folder, "config", "-z", *words, may_fail=True))
    return [(key, value) for key, _, value in (each.partition("\n") for each in found)]


def note(text: str, names: list[str]) -> None:
    if names:
        more = f" and {len(names) - NAMES_SHOWN:,} more" * (len(names) > NAMES_SHOWN)
        print(text.format(", ".join(map(ascii, names[:NAMES_SHOWN])) + more))


def submodules(tree: Path, source: Path, repository: Path, depth: int = 0) -> Iterator[Path]:
    """Checks out each from the main checkout's copy, and yields those that this lacks."""
    named = settings(tree, "--blob", "HEAD:.gitmodules", "--get-regexp", r"^submodule\..*\.path$")
    for key, path in named if depth < MAX_NESTING else ():
        entry = git(tree, "--literal-pathspecs", "ls-tree", "-z", "HEAD", path, may_fail=True)
        folder, name = tree / path, key.removeprefix("submodule.").removesuffix(".path")
        is_there = folder.is_dir() and folder == folder.resolve()  # or the checkout is sparse
        if not (entry.startswith("160000 ") and is_there) or any(folder.iterdir()):
            continue
        commit = entry.split()[2]
        homes = (source / path / ".git", repository / "modules" / name)
        if home := next(filter(None, (_holding(each, commit) for each in homes)), None):
            _clone(home, folder, commit)
            yield from submodules(folder, source / path, home, depth + 1)
        else:
            yield folder


def _holding(home: Path, commit: str) -> Path | None:
    words = (f"--git-dir={home}", "rev-parse", "--absolute-git-dir", "--verify")
    found = git(Path("/"), *words, f"{commit}^{{commit}}", may_fail=True).splitlines()
    return Path(found[0]) if found[1:] == [commit] else None


def _clone(home: Path, folder: Path, commit: str) -> None:
    """It keeps its own `.git`, and no hard link by which an agent could spoil the original."""
    how = ("--quiet", "--no-checkout", "--no-hardlinks", "--origin=origin", "--template=")
    git(folder, "-c", "protocol.file.allow=always", "clone", *how, "--", str(home), ".")
    kept = r"^(filter\.|lfs\.url$|remote\.origin\.url$|submodule\.)"
    for key, value in settings(folder, "--file", str(home / "config"), "--get-regexp", kept):
        git(folder, "config", key, value)
    git(folder, "-c", f"lfs.storage={home}/lfs", "checkout", "--quiet", "--detach", commit)


def included(source: Path) -> list[str]:
    """The files that the patterns name, and that git ignores."""
    patterns = source / INCLUDE_FILE
    if not patterns.is_file():
        return []
    matching = git(source, "ls-files", "-z", "--others", "--ignored", f"--exclude-from={patterns}")
    # With "./", a name that starts with a colon is not taken for a pattern.
    asked = "".join(f"./{name}\0" for name in listed(matching))
    ignored = git(source, "check-ignore", "-z", "--stdin", given=asked, may_fail=True)
    names = [name.removeprefix("./") for name in listed(ignored)]
    size = sum(os.lstat(source / name).st_size for name in names)
    if len(names) > MAX_INCLUDED_FILES or size > MAX_INCLUDED_BYTES:
        limit = f"{MAX_INCLUDED_FILES:,} files or {MAX_INCLUDED_BYTES // 2**30} GiB"
        raise FillingError(f"{patterns} names over {limit}. Have `setup` install them instead.")
    return names


def copy_included(tree: Path, source: Path) -> Iterator[str]:
    """Yields the names that it leaves out. Links come last, to see what they would lead to."""
    for name in sorted(included(source), key=lambda name: (source / name).is_symlink()):
        origin, copy = source / name, tree / name
        real = Path(os.path.realpath(origin))
        if os.path.lexists(copy):  # the commit has it
            continue
        if not real.is_relative_to(source) or str(copy.parent) != os.path.realpath(copy.parent):
            yield name
            continue
        try:
            copy.parent.mkdir(parents=True, exist_ok=True)
            if real != origin and (own := tree / real.relative_to(source)).exists():
                copy.symlink_to(os.path.relpath(own, copy.parent))
            elif stat.S_ISREG(real.stat().st_mode):
                shutil.copy2(real, copy)
            else:
                yield name
        except (PermissionError, FileNotFoundError, FileExistsError, NotADirectoryError):
            yield name


def main(tree: Path, source: Path, repository: Path) -> None:
    # The repository cannot be written from here, so the host takes the index there afterwards.
    index = os.path.join(os.environ["TMPDIR"], "index")
    env = {"GIT_INDEX_FILE": index, "GIT_PROGRESS_DELAY": "0"}
    git(tree, "read-tree", "-v", "--reset", "-u", "HEAD", env=env)
    note(
        "These submodules are empty, since the main checkout lacks their commits: {}. "
        "For the next worktree, run `git submodule update --init --recursive` there.",
        [str(each.relative_to(tree)) for each in submodules(tree, source, repository)],
    )
    note(
        f"These in {INCLUDE_FILE} were not copied, since they lead out of the repository, "
        "are hidden, or are no plain files: {}.",
        list(copy_included(tree, source)),
    )


if __name__ == "__main__":
    try:
        main(*(Path(each).resolve() for each in sys.argv[1:]))
    except (FillingError, OSError) as error:
        sys.exit(str(error))
