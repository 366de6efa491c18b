"""The worktree in which a merge is tested. Nothing in it is ever kept."""

from __future__ import annotations

import os
from contextlib import suppress

from moorage.actors.machine import checkouts, projects, worktree_plans, worktrees
from moorage.actors.machine import git as gits
from moorage.actors.machine.git import GitError
from moorage.actors.machine.landing.gathering import Work
from moorage.actors.machine.landing.repository import access, opened
from moorage.actors.machine.site import Site
from moorage.events.model.identity import Identity
from moorage.events.model.places import Worktree
from moorage.events.model.projects import Commands

_FORGET = """
git worktree remove --force --force "$1" 2>/dev/null || true
git update-ref -d "refs/heads/$2"
"""


def plan(site: Site, identity: Identity, work: Work) -> tuple[Worktree, Commands, tuple[str, ...]]:
    """With what the main checkout's moorage.toml says: its commands, and what it protects."""
    name = f"landing-{worktree_plans.short_name(identity)}"
    path = site.worktree_root.resolve() / name
    tree = Worktree(str(path), f"moorage-{name}", work.repository, "", source=work.source)
    return tree, projects.commands_in(work.source), projects.protected_in(work.source)


def make(site: Site, home: Identity) -> None:
    """Raises HeldUpError while it is being checked out."""
    tree = home.worktree
    assert tree is not None
    checkouts.make(site, home, access(site, home))
    with opened(site, home, tree.path) as git:
        if git("git rev-parse HEAD") != tree.start:
            raise GitError(f"{tree.path} is left from an earlier landing. Remove it.")


def clear(site: Site, home: Identity) -> None:
    tree = home.worktree
    assert tree is not None
    checkouts.abandon(site, home, access(site, home))
    for folder, inside, _ in os.walk(tree.path):  # a check may leave some read-only, as Go does
        for each in (os.path.join(folder, name) for name in inside):
            with suppress(OSError):
                if not (os.path.islink(each) or os.access(each, os.R_OK | os.W_OK | os.X_OK)):
                    os.chmod(each, 0o700)
    worktrees.remove_tree(tree.path)
    if os.path.isdir(tree.repository):
        with gits.changing, opened(site, home, tree.repository) as git:
            git(_FORGET, tree.path, tree.branch, grants=gits.writing(tree.repository))
