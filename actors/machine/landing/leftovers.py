"""Committing what an agent has left in its worktree or clone."""

from __future__ import annotations

import os

from moorage.actors.codecs.registry import CODECS
from moorage.actors.errors import LaunchError
from moorage.actors.machine import git as gits
from moorage.actors.machine import own_git, placeholders
from moorage.actors.machine.git import Access
from moorage.actors.machine.landing import commits
from moorage.actors.machine.landing.repository import PATIENCE_S, StuckError, access
from moorage.actors.machine.site import Site
from moorage.events.model.identity import Identity

# $1 names the file of further patterns to ignore. It prints a word, then a tree and commits.
_STAGE = """
own=$(git rev-parse --absolute-git-dir)
if [ -d "$own/rebase-merge" ] || [ -d "$own/rebase-apply" ]; then echo rebase; exit; fi
git diff --name-only -z --diff-filter=U > "$TMPDIR/unmerged"
if [ -n "$(xargs -0 grep -ls '^<<<<<<< ' -- /dev/null < "$TMPDIR/unmerged")" ]; then
    echo markers; exit
fi
git ${1:+-c "core.excludesFile=$1"} add --all
tree=$(git write-tree)
merged=$(git rev-parse -q --verify MERGE_HEAD) || true
if [ "$tree$merged" = "$(git rev-parse 'HEAD^{tree}')" ]; then echo clean; else echo changed; fi
echo "$tree" "$(git rev-parse HEAD)" $merged
"""
_COMMIT = f"""
commit=$({commits.STORE})
git update-ref -m "moorage: commit what the agent left" HEAD "$commit" "$1"
git merge --quit
echo "$commit"
"""
_UNFINISHED = {"rebase": "a rebase unfinished", "markers": "conflict markers in its files"}


class UnfinishedError(LaunchError):
    """Its text completes "The agent left"."""


def repository_of(identity: Identity) -> str:
    """On the session's machine."""
    if identity.worktree:
        return identity.worktree.repository
    assert identity.clone is not None
    return f"{identity.clone.path}/.git"


def own_branch(site: Site, identity: Identity) -> str:
    """The branch that an agent has checked out. In a worktree, that must be the one it got."""
    tree, rights = identity.worktree, access(site, identity)
    with gits.opened(identity.cwd, rights) as git:
        branch = git("git symbolic-ref -q HEAD || true").removeprefix("refs/heads/")
    if not branch or (tree and branch != tree.branch):
        raise StuckError(f"Check out {tree.branch if tree else 'a branch'} first.")
    if tree:
        own_git.hand_out(tree, rights)
    return branch


def commit(site: Site, identity: Identity, title: str) -> str:
    """The commit that has all its work, which is then in its repository. A repeat adds nothing."""
    tree, repository, rights = identity.worktree, repository_of(identity), access(site, identity)
    top = tree.path if tree else os.path.dirname(repository)
    if not os.path.isdir(top):
        return _of_its_branch(identity, top, rights)
    own = repository
    # Filters run here, so only a session with full access lets them write the user's repository.
    if tree and (own_git.folder_of(top).exists() or not identity.settings.sandbox.is_open):
        own = str(own_git.make(tree, rights))
    with gits.opened(top, rights) as git:
        named = placeholders.ignored(CODECS[identity.provider].placeholders, identity.cwd, rights)
        ignores = next((value for name, value in named.items() if "VALUE" in name), "")
        found = git(_STAGE, ignores, grants=gits.writing(own), timeout_s=PATIENCE_S).split()
        if what := _UNFINISHED.get(found[0]):
            raise UnfinishedError(what)
        state, files, head, *merged = found
        if state == "changed":
            given = (files, (head, *merged), commits.message(identity, title))
            text = commits.written(site, identity, repository, *given, objects_in=own)
            head = git(_COMMIT, head, grants=gits.writing(own), given=text)
    if tree:
        own_git.hand_out(tree, rights)
    return head


def _of_its_branch(identity: Identity, top: str, rights: Access) -> str:
    if (tree := identity.worktree) and os.path.isdir(tree.repository):
        own_git.hand_out(tree, rights)
        with gits.opened(tree.repository, rights) as git:
            if head := git('git rev-parse -q --verify "refs/heads/$1" || true', tree.branch):
                return head
    raise StuckError(f"{top} is gone, and no branch has its work.")
