"""A session's files in git: a worktree of its own, and what it has changed."""

from __future__ import annotations

import os
import re
import shutil
from contextlib import nullcontext, suppress
from pathlib import Path

from msgspec.structs import replace

from moorage.actors.errors import LaunchError
from moorage.actors.machine import git as gits
from moorage.actors.machine import own_git, unsaved
from moorage.actors.machine.git import CHECKOUT_S, Access, Git, GitError
from moorage.actors.machine.projects import is_repository
from moorage.events.model.identity import Identity
from moorage.events.model.places import Worktree

MAX_DIFF_BYTES = gits.MAX_OUTPUT_BYTES

# Git LFS stores every file that it is asked about.
_READING = 'git() { command git -c lfs.storage="$TMPDIR/lfs" "$@"; }\n'
# What is staged after this goes to an index and to objects of its own. `$1` is the repository.
_STAGING = f"""{_READING}
index=$(git rev-parse --git-path index)
[ ! -f "$index" ] || cp -p "$index" "$TMPDIR/index"
mkdir -p "$TMPDIR/objects/info"
printf '%s\\n' "$1/objects" > "$TMPDIR/objects/info/alternates"
export GIT_INDEX_FILE="$TMPDIR/index" GIT_OBJECT_DIRECTORY="$TMPDIR/objects"
"""
_WRITE_TREE = f"""{_STAGING}
git add --update
tree=$(git write-tree)
echo "$tree"
for folder in "$TMPDIR"/objects/??; do
    [ -d "$folder" ] || exit 0
    echo "$tree" | git pack-objects --quiet --revs --local --stdout > "$TMPDIR/pack"
    echo packed
    exit 0
done
"""
_DIFF = f"""{_STAGING}
base=$(git rev-parse -q --verify "$2^{{tree}}" || git rev-parse -q --verify 'HEAD^{{tree}}' ||
    git hash-object -t tree /dev/null)
[ -z "$3" ] || git --literal-pathspecs add --intent-to-add --pathspec-from-file=- \\
    --pathspec-file-nul
git diff --no-ext-diff --no-textconv --no-color --ignore-submodules=dirty \\
    --src-prefix=a/ --dst-prefix=b/ "$base"
"""
_FORGET = """
git worktree remove --force "$1" || true
if [ "$(git rev-parse "refs/heads/$2")" = "$3" ]; then how=-D; else how=-d; fi
git branch $how "$2"
"""


def repository_of(cwd: str, access: Access) -> str | None:
    with gits.opened(cwd, access) as git:
        return own_git.source_of(git)


def with_baseline(identity: Identity, access: Access) -> Identity:
    """Its tracked files as they are now, so that earlier changes do not count as its own."""
    cwd, baseline = Path(identity.cwd), None
    if any(map(is_repository, (cwd, *cwd.parents))):
        with suppress(LaunchError), gits.opened(identity.cwd, access) as git:
            if repository := git.repository():
                baseline = _stored_tree(git, repository)
    return replace(identity, baseline=baseline)


def _stored_tree(git: Git, repository: str) -> str | None:
    found = re.fullmatch(r"([0-9a-f]{40,64})(\npacked)?", git(_WRITE_TREE, repository))
    if found and found[2]:
        unpack = 'git --git-dir="$1" unpack-objects -q < "$TMPDIR/pack"'
        git(unpack, repository, grants=gits.writing(repository))
    return found[1] if found else None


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


def diff(identity: Identity, since_ms: int, access: Access) -> str | None:
    """From its baseline to its files, with new ones. None if they are in no repository."""
    with gits.opened(identity.cwd, access) as git:
        top, repository = git.top(), git.repository()
    if not (top and repository):
        return None
    with gits.opened(top, access) as git:
        untracked = git("git ls-files -z --others --exclude-standard").split("\0")[:-1]
        new = "\0".join(name for name in untracked if _changed_ms(f"{top}/{name}") >= since_ms)
        base, has_new = identity.baseline or "HEAD", "yes" if new else ""
        return git(_DIFF, repository, base, has_new, given=new, timeout_s=CHECKOUT_S)


def _changed_ms(path: str) -> int:
    with suppress(OSError):
        if not path.endswith("/"):  # which is another repository
            return os.lstat(path).st_ctime_ns // 10**6
    return -1
