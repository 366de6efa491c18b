"""The worktree in which a merge is tested. Nothing in it is ever kept."""

from __future__ import annotations

import os

from moorage.actors.machine import checkouts, projects, worktree_plans, worktrees
from moorage.actors.machine import git as gits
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
    checkouts.make(site, home, access(site, home))


def clear(site: Site, home: Identity) -> None:
    tree = home.worktree
    assert tree is not None
    checkouts.abandon(site, home, access(site, home))
    worktrees.remove_tree(tree.path)
    if os.path.isdir(tree.repository):
        with gits.changing, opened(site, home, tree.repository) as git:
            git(_FORGET, tree.path, tree.branch, grants=gits.writing(tree.repository))
