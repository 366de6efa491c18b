"""A session's files in git: a worktree of its own, and what it has changed."""

from __future__ import annotations

import os
import re
import shutil
import threading
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from moorage.actors.errors import LaunchError
from moorage.actors.machine import git as gits
from moorage.actors.machine.git import CHECKOUT_S, Access, Git, GitError
from moorage.actors.machine.sandbox.for_git import Grants
from moorage.events.model.identity import Identity
from moorage.events.model.places import Worktree

_changing = threading.Lock()  # git's own locks make the second of two changes fail, not wait

# Git LFS stores every file that it is asked about.
_READING = 'git() { command git -c lfs.storage="$TMPDIR/lfs" "$@"; }\n'
# Twice --force, since an attempt that was cut off has left its entry behind, maybe locked.
_ADD = """
git rev-parse -q --verify "refs/heads/$2" >/dev/null || git branch --no-track "$2" "$3"
git worktree add --quiet --force --force --no-checkout "$1" "$2"
git -C "$1" rev-parse --absolute-git-dir
"""
_CHECK_OUT = 'GIT_INDEX_FILE="$TMPDIR/index" git read-tree --reset -u HEAD'
_FORGET = """
git worktree remove --force "$1" || true
if [ "$(git rev-parse "refs/heads/$2")" = "$3" ]; then how=-D; else how=-d; fi
git branch $how "$2"
"""


def is_repository(folder: Path) -> bool:
    """A sandbox may put an empty `.git` wherever it lets commands write."""
    return os.path.isfile(folder / ".git") or os.path.isfile(folder / ".git/HEAD")


def repository_of(cwd: str, access: Access) -> str | None:
    with gits.opened(cwd, access) as git:
        return git.repository()


def short_name(identity: Identity) -> str:
    return f"{identity.session_id[:8].lower().strip('-')}-{identity.epoch[:4]}"


def with_worktree(identity: Identity, root: Path, access: Access) -> Identity:
    """Only plans it. It is made as the agent first starts."""
    with gits.opened(identity.cwd, access) as git:
        top, repository = git.top(), git.repository()
        # A repository's settings can name any folder as its top.
        if not (top and repository and Path(identity.cwd).is_relative_to(top)):
            raise GitError(f"A worktree needs a git repository, and {identity.cwd} is in none.")
        if not (start := git("git rev-parse -q --verify HEAD || true")):
            raise GitError(f"A worktree starts from a commit, and {top} has none yet.")
    name = short_name(identity)
    project = re.sub(r"[^\w.-]", "_", Path(repository.removesuffix("/.git")).name)
    path = root.resolve() / f"{project}-{name}"
    cwd = str(path / os.path.relpath(identity.cwd, top))
    location = replace(identity.location, workspace_id=cwd, workspace_kind="git-worktree")
    worktree = Worktree(str(path), f"moorage/{name}", repository, start)
    return replace(identity, cwd=cwd, location=location, worktree=worktree, baseline=start)


def make(worktree: Worktree, cwd: str, access: Access) -> None:
    """It is checked out aside and then moved, so it is either whole or not there."""
    path = Path(worktree.path)
    aside, writing = path.with_name(f".part-{path.name}"), gits.writing(worktree.repository)
    with _changing, gits.opened(worktree.repository, access) as git:
        try:
            if not path.exists():
                shutil.rmtree(aside, ignore_errors=True)
                aside.mkdir(parents=True)
                _check_out(git, worktree, aside)
                (aside / path.name).rename(path)
            if aside.exists():
                git('git worktree repair "$1"', worktree.path, grants=writing)
                shutil.rmtree(aside)
        except OSError as error:
            raise GitError(f"{path} cannot be made: {error.strerror}.") from error
    if not Path(os.path.realpath(cwd)).is_relative_to(path):
        raise GitError(f"In the last commit, {cwd} is a link that leads out of the worktree.")
    with suppress(OSError):
        os.makedirs(cwd, exist_ok=True)  # git keeps no empty or ignored folder


def _check_out(git: Git, worktree: Worktree, aside: Path) -> None:
    tree, writing = str(aside / Path(worktree.path).name), gits.writing(worktree.repository)
    grants: Grants = {**writing, str(aside): "write"}
    own_folder = git(_ADD, tree, worktree.branch, worktree.start, grants=grants)
    grants = {str(aside): "write", f"{tree}/.git": "read"}
    git(f'cd "$1"\n{_CHECK_OUT}', tree, grants=grants, timeout_s=CHECKOUT_S)
    git('cp -p "$TMPDIR/index" "$1/index"', own_folder, grants=writing)


def uncommitted(git: Git) -> str | None:
    if changed := git(f"{_READING}git status --porcelain --untracked-files=all").splitlines():
        several = f"{len(changed)} files, such as " * (len(changed) > 1)
        return f"uncommitted changes to {several}{changed[0][3:]}"
    return None


def unsaved(worktree: Worktree, access: Access) -> str | None:
    """What would be lost with it, in words."""
    if not os.path.exists(worktree.path):
        return None
    try:
        with gits.opened(worktree.path, access) as git:
            if changed := uncommitted(git):
                return changed
            is_kept = git("git for-each-ref --count=1 --contains HEAD")
    except LaunchError as error:
        return f"files whose state is unknown ({error})"
    return None if is_kept else "commits that are on no branch"


def remove(worktree: Worktree, access: Access, *, discard: bool = False) -> None:
    """Its branch stays if it has commits of its own. A worktree that is locked stays too."""
    with _changing, suppress(LaunchError):
        if discard or unsaved(worktree, access) is None:
            with gits.opened(worktree.repository, access) as git:
                if not _is_locked(git, worktree):
                    remove_tree(worktree.path)
                    named = (worktree.path, worktree.branch, worktree.start)
                    git(_FORGET, *named, grants=gits.writing(worktree.repository))


def remove_tree(path: str) -> None:
    """Set aside first: what a crash left half removed would pass for unsaved work."""
    aside = Path(path).with_name(f".gone-{Path(path).name}")
    with suppress(OSError):
        os.rename(path, aside)
    shutil.rmtree(aside, ignore_errors=True)


def _is_locked(git: Git, worktree: Worktree) -> bool:
    with suppress(GitError):
        entries = git("git worktree list --porcelain").split("\n\n")
        own = (each for each in entries if each.startswith(f"worktree {worktree.path}\n"))
        return any("\nlocked" in each for each in own)
    return False
