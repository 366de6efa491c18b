"""A session's files in git: a worktree of its own, and what it has changed."""

from __future__ import annotations

import os
import shutil
from contextlib import nullcontext, suppress
from pathlib import Path

from moorage.actors.errors import LaunchError
from moorage.actors.machine import git as gits
from moorage.actors.machine import own_git, unsaved
from moorage.actors.machine.git import Access, Git, GitError
from moorage.events.model.places import Worktree

_FORGET = """
git worktree remove --force "$1" || true
if [ "$(git rev-parse "refs/heads/$2")" = "$3" ]; then how=-D; else how=-d; fi
git branch $how "$2"
"""


def repository_of(cwd: str, access: Access) -> str | None:
    with gits.opened(cwd, access) as git:
        return own_git.source_of(git)


def remove(worktree: Worktree, access: Access, *, discard: bool = False) -> None:
    """Its branch stays if it has commits of its own. A worktree that is locked stays too."""
    with gits.changing, suppress(LaunchError):
        with suppress(GitError) if discard else nullcontext():
            own_git.hand_out(worktree, access)
        if discard or unsaved.in_worktree(worktree, access) is None:
            with gits.opened(worktree.repository, access) as git:
                if not _is_locked(git, worktree):
                    remove_tree(worktree.path)
                    remove_tree(str(own_git.folder_of(worktree.path)))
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
