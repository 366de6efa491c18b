"""Work that exists nowhere but in a worktree or a clone, and would be lost with it."""

from __future__ import annotations

import os
from collections.abc import Iterator

from moorage.actors.errors import LaunchError
from moorage.actors.machine import git as gits
from moorage.actors.machine import own_git
from moorage.actors.machine.git import CHECKOUT_S, Access, Git
from moorage.events.model.places import Clone, Worktree

NAMES_SHOWN = 10

# Git LFS stores every file that it is asked about.
_STATUS = """
git -c lfs.storage="$TMPDIR/lfs" status --porcelain --no-renames --untracked-files=all \\
    --ignore-submodules=none
"""
# $1 is the commit at which it began, whose submodules need be on no branch.
# Not `git submodule foreach`, which fails on a repository that .gitmodules does not name.
_IN_SUBMODULES = """
look() {
    git -C "./$1" ls-files --stage | sed -n 's/^160000 [^\t]*\t//p' | while IFS= read -r name; do
        case $name in \\"*) echo "$1$name"; continue;; esac
        [ -e "$1$name/.git" ] || continue
        began=$(git -C "./$1" rev-parse -q --verify "$2:$name") || began=
        own=$(git -C "./$1$name" rev-list --ignore-missing -1 --all --not --remotes --tags $began)
        [ -z "$own" ] || echo "$1$name"
        look "$1$name/" "${began:-HEAD}"
    done
}
look "" "$1"
"""
# $1 is the tree's own git folder, and $2 the repository. What was made in the first is in its own
# objects, and so can be told from a copy of a branch that the user has since deleted.
_ONLY_HERE = """
mkdir "$TMPDIR/made"
ln -s "$1"/objects/?? "$1/objects/pack" "$TMPDIR/made"
git for-each-ref --format='%(objectname) %(refname:short)' refs/heads refs/tags refs/stash |
    GIT_OBJECT_DIRECTORY="$TMPDIR/made" git cat-file --batch-check='made %(objectname) %(rest)' |
    while read -r made id name; do
        [ "$made" = made ] || continue
        [ -n "$(git --git-dir="$2" for-each-ref --count=1 --contains "$id" 2>/dev/null)" ] ||
            echo "$name"
    done
"""
_UNPUSHED = 'git rev-list --max-count=1 "--exclude=refs/tags/*" --all --not --remotes "$@"'


def _listed(what: str, names: list[str]) -> Iterator[str]:
    if names:
        more = f" and {len(names) - NAMES_SHOWN:,} more" * (len(names) > NAMES_SHOWN)
        yield f"{what} {', '.join(names[:NAMES_SHOWN])}{more}"


def _in_tree(git: Git, start: str | None) -> Iterator[str]:
    changed = git(_STATUS, timeout_s=CHECKOUT_S).splitlines()
    yield from _listed("uncommitted changes to", [line[3:] for line in changed])
    inside = git(_IN_SUBMODULES, start or "HEAD", timeout_s=CHECKOUT_S).splitlines()
    yield from _listed("commits that exist only in its submodule", inside)


def in_worktree(worktree: Worktree, access: Access) -> str | None:
    """In words."""
    if not os.path.exists(worktree.path):
        return None
    own = own_git.folder_of(worktree.path)
    try:
        own_git.hand_out(worktree, access)
        with gits.opened(worktree.path, access) as git:
            lost = list(_in_tree(git, worktree.start))
            if not git("git for-each-ref --count=1 --contains HEAD"):
                lost.append("commits that are on no branch")
            if own.exists():
                names = git(_ONLY_HERE, str(own), worktree.repository).splitlines()
                lost += _listed("commits that exist only there, in", names)
    except LaunchError as error:
        return f"files whose state is unknown ({error})"
    return "; and ".join(lost) or None


def in_clone(clone: Clone, access: Access) -> str | None:
    if not (clone.path and os.path.exists(clone.path)):
        return None
    try:
        with gits.opened(clone.path, access) as git:
            lost = list(_in_tree(git, clone.start))
            if git(_UNPUSHED, *filter(None, [clone.start])):
                lost.append("commits that have not been pushed")
    except LaunchError as error:
        return f"files whose state is unknown ({error})"
    return "; and ".join(lost) or None
