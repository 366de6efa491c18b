"""The branch that work lands on: where it stands, who is using it, and moving it."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from moorage.actors.machine import git as gits
from moorage.actors.machine import own_git
from moorage.actors.machine.git import Git, GitError
from moorage.actors.machine.landing import following
from moorage.actors.machine.landing.repository import (
    PATIENCE_S,
    StuckError,
    access,
    has,
    listed,
    opened,
)
from moorage.actors.machine.repositories import first_line
from moorage.actors.machine.sandbox.for_git import Grants
from moorage.actors.machine.site import Site
from moorage.events.decider.landing.types import Merge
from moorage.events.model.identity import Identity
from moorage.events.model.places import Worktree
from moorage.events.text.landing_wording import names

MAX_RACES, MAX_STATE_CHARS = 5, 2**20
KEPT_BY_SANDBOX = (".codex", ".agents", ".aws")
LOCK_PATIENCE_S, POLL_S = 2, 0.05

_LOOK = """
git check-ref-format "$1" || exit 0
printf '%s\\0' "$(git show-ref --hash --verify "$1" 2>/dev/null)"
git worktree list --porcelain -z
"""
# $1 is the branch, and $2 and $3 are its old and new commit.
_MOVE = 'git update-ref -m "moorage: land" "$1" "$3" "$2"'
# $4 is the checkout's git folder. The index is locked as git locks it. It goes first, since a try
# that is cut off between the two can then be repeated.
_MOVE_WITH_INDEX = f"""
export GIT_DIR="$4"
cp -p "$TMPDIR/index" "$4/index.landing"
if ! ln "$4/index.landing" "$4/index.lock" 2>/dev/null; then echo locked
elif cmp -s "$TMPDIR/before" "$4/index" && [ "$(git symbolic-ref -q HEAD)" = "$1" ] &&
    [ "$(git rev-parse HEAD)" = "$2" ]
then mv "$4/index.lock" "$4/index"; {_MOVE}
else rm "$4/index.lock"; echo raced
fi
rm "$4/index.landing"
"""
_OF_ITS_BRANCH = {"MERGE_HEAD": "merge", "CHERRY_PICK_HEAD": "cherry-pick", "REVERT_HEAD": "revert"}
_OF_ITS_BRANCH |= {"rebase-apply": "`git am`", "sequencer": "cherry-pick"}


class Checkout(NamedTuple):
    """`folder` has its index, and `repository` its branch. An agent's may have both of its own."""

    path: str
    folder: str
    repository: str


class Target(NamedTuple):
    name: str
    head: str
    checkout: Checkout | None
    busy: str | None  # why it must not move now


def look(site: Site, home: Identity, git: Git, into: str) -> Target:
    assert home.worktree is not None
    repository, ref = home.worktree.repository, f"refs/heads/{into}"
    head, trees = _read(git, into)
    path = next((at for at, rest in trees if f"branch {ref}" in rest and os.path.isdir(at)), None)
    if path == repository:  # git lists that in place of a checkout that lies apart from it
        path = home.worktree.source
    if path and (own := own_git.folder_of(path)).is_dir():
        if first_line(own / "HEAD") != f"ref: {ref}":
            raise GitError(f"The agent in {path} has left its branch {into} for now.")
        own_git.hand_out(Worktree(path, into, repository, head), access(site, home))
        checkout, head = Checkout(path, str(own), str(own)), _read(git, into)[0]
    elif path:
        pointer = first_line(Path(path, ".git")).removeprefix("gitdir: ") or ".git"
        checkout = Checkout(path, os.path.realpath(Path(path, pointer)), repository)
        if not Path(checkout.folder).is_relative_to(repository):
            raise GitError(f"{path} has {into} checked out, but is no longer of {repository}.")
    else:
        checkout = None
    folders = [Path(repository), *Path(repository).glob("worktrees/*")]
    # Elsewhere an agent has only a copy of the branch, which is its own to rebase.
    folders += [own_git.folder_of(at) for at, rest in trees if at == path or not path]
    return Target(into, head, checkout, next(_operations(into, folders, checkout), None))


def _read(git: Git, into: str) -> tuple[str, list[tuple[str, list[str]]]]:
    """Its commit, and each worktree with what git says of that."""
    if not (said := git(_LOOK, f"refs/heads/{into}")):
        raise StuckError(f"git does not take {into!r} as the name of a branch.")
    head, _, rest = said.partition("\0")
    if not head:
        raise GitError(f"There is no branch {into}. Create it, or name another with `land --into`.")
    entries = (each.split("\0") for each in rest.split("\0\0") if each)
    return head, [(first.removeprefix("worktree "), more) for first, *more in entries]


def _operations(into: str, folders: list[Path], checkout: Checkout | None) -> Iterator[str]:
    """To abort one of these would put the branch back, and so erase the landing."""

    def sentence(what: str, folder: Path) -> str:
        where = os.path.dirname(first_line(folder / "gitdir") or folder)
        return f"A {what} of {into} is under way in {where}. Finish or abort it."

    for folder in folders:
        rebased = {first_line(folder / f"rebase-{how}/head-name") for how in ("merge", "apply")}
        if (also := folder / "rebase-merge/update-refs").is_file():
            with also.open(errors="replace") as file:
                rebased.update(file.read(MAX_STATE_CHARS).splitlines())
        if f"refs/heads/{into}" in rebased:
            yield sentence("rebase", folder)
        if first_line(folder / "BISECT_START") == into:
            yield sentence("bisection", folder)
    for name, what in _OF_ITS_BRANCH.items():
        if checkout and Path(checkout.folder, name).exists():
            yield sentence(what, Path(checkout.folder))


def require_room(site: Site, home: Identity, target: Target, commit: str) -> None:
    """Raises GitError if the branch could not move there now, which spares the check."""
    if target.checkout:
        with opened(site, home, target.checkout.path) as git:
            _follow(git, target.checkout, target.head, commit, dry_run=True)


def _follow(git: Git, checkout: Checkout, old: str, new: str, *, dry_run: bool = False) -> None:
    command = (sys.executable, "-I", "-S", following.__file__, old, new, *["--dry-run"] * dry_run)
    grants: Grants = {} if dry_run else _files_of(checkout)
    if paths := listed(git('"$@"', *command, grants=grants, timeout_s=PATIENCE_S)):
        advice = "Commit, stash or move them."
        raise GitError(f"Local changes in {checkout.path} are in the way: {names(paths)}. {advice}")


def _files_of(checkout: Checkout) -> Grants:
    """The sandbox keeps some folders from being written unless they are named. A link stays so."""
    named = (f"{checkout.path}/{name}" for name in KEPT_BY_SANDBOX)
    written = (checkout.path, *(each for each in named if not os.path.islink(each)))
    kept = (f"{checkout.path}/.git", checkout.repository)
    return {**dict.fromkeys(written, "write"), **dict.fromkeys(kept, "read")}


def advance(site: Site, home: Identity, into: str, merge: Merge) -> bool:
    """False if the branch has moved since the merge. A repeat finds that it is done."""
    assert home.worktree is not None
    repository, moves = home.worktree.repository, (f"refs/heads/{into}", merge.target, merge.commit)
    for _ in range(MAX_RACES):
        with opened(site, home, repository) as git:
            target = look(site, home, git, into)
            if target.head != merge.target:
                return has(git, target.head, merge.commit)
            if target.busy:
                raise GitError(target.busy)
            if (checkout := target.checkout) is None:
                git(_MOVE, *moves, grants=gits.writing(repository))
                return True
        with opened(site, home, checkout.path) as git:
            if _move_with_files(git, checkout, moves) and checkout.repository == repository:
                return True  # an agent's own git folder is handed out by the next look
    raise GitError(f"Another git is at work in {into}'s checkout.")


def _move_with_files(git: Git, checkout: Checkout, moves: tuple[str, str, str]) -> bool:
    """False if another git got in between, as an editor's does when files change."""
    lock, deadline = f"{checkout.folder}/index.lock", time.monotonic() + LOCK_PATIENCE_S
    while os.path.exists(lock):
        if time.monotonic() > deadline:
            raise GitError(f"Another git is at work in {checkout.path}. If none is, remove {lock}.")
        time.sleep(POLL_S)
    _follow(git, checkout, *moves[1:])
    writing = gits.writing(checkout.repository)
    return not git(_MOVE_WITH_INDEX, *moves, checkout.folder, grants=writing)
