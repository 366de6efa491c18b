"""Merging two commits, with no checkout."""

from __future__ import annotations

from typing import NamedTuple

from moorage.actors.machine import git as gits
from moorage.actors.machine.git import Git, GitError
from moorage.actors.machine.landing.repository import PATIENCE_S, StuckError, listed

# A merge driver may run, so new objects are made aside, in a folder with the first side's
# attributes. $1 is the repository, $2 and $3 are the sides, and $4 is a commit of the second whose
# changes the first has already, by a squash.
_MERGE = """
aside=$(mktemp -d "$TMPDIR/merge.XXXXXX")
export GIT_DIR="$1" GIT_WORK_TREE="$aside/tree"
export GIT_OBJECT_DIRECTORY="$aside/objects" GIT_INDEX_FILE="$aside/index"
mkdir -p "$aside/objects/info" "$aside/tree"
printf '%s\\n' "$1/objects" > "$aside/objects/info/alternates"
cd "$aside/tree"
git read-tree "$2"
git ls-files -z ':(glob)**/.gitattributes' | git checkout-index -z --stdin
ours=$2
[ -z "$4" ] || ours=$(git -c user.name=Moorage -c user.email=moorage \\
    commit-tree "$2^{tree}" -p "$2" -p "$4" -m .)
status=0
git merge-tree --write-tree -z --name-only --no-messages "$ours" "$3" > "$TMPDIR/said" || status=$?
[ $status -le 1 ] && [ -s "$TMPDIR/said" ] || exit 1
printf '%s\\0' $status
cat "$TMPDIR/said"
[ $status = 0 ] || exit 0
git rev-list --objects "$(tr -d '\\0' < "$TMPDIR/said")" --not "$2^{tree}" "$3^{tree}" |
    git pack-objects --quiet --stdout > "$TMPDIR/pack"
"""
_KEEP = 'git unpack-objects -q < "$TMPDIR/pack"'


class Merged(NamedTuple):
    """With no `tree`, they conflict."""

    tree: str | None
    conflicts: list[str]


def merge(git: Git, repository: str, ours: str, theirs: str, squashed: str = "") -> Merged:
    try:
        said = git(_MERGE, repository, ours, theirs, squashed, timeout_s=PATIENCE_S)
    except GitError as error:
        if "unrelated histories" in str(error):
            raise StuckError("The work and the branch have no history in common.") from error
        if "usage: git merge-tree" in str(error):
            raise GitError("Merging needs git 2.38 or newer. Install that.") from error
        raise
    status, tree, *conflicts = listed(said)
    if status != "0":
        return Merged(None, list(dict.fromkeys(conflicts)))
    git(_KEEP, grants=gits.writing(repository), timeout_s=PATIENCE_S)
    return Merged(tree, [])
