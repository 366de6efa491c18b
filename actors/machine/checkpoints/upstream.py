"""What a session has taken in from other branches, by a merge or a rebase, and is not its work."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence

from moorage.actors.machine.checkpoints import processes
from moorage.actors.machine.checkpoints import store as stores
from moorage.actors.machine.checkpoints.processes import Confiner
from moorage.actors.machine.checkpoints.store import Entry
from moorage.events.model.identity import Identity

MAX_COMMITS = 20_000
GITLINK = "160000"

_HISTORY = f"""
git rev-list --topo-order --parents --max-count={MAX_COMMITS} "$1" "^$2" -- || true
echo .
git log --walk-reflogs --max-count={MAX_COMMITS} --no-show-signature --date=unix \\
    --format='%H %gd %gs' HEAD -- || true
echo .
git symbolic-ref -q HEAD || true
"""
# From the user's repository, whose refs a sandboxed agent in a worktree cannot change.
_REFS = """
[ -z "$1" ] || export GIT_DIR="$1"
git for-each-ref --format='%(objectname) %(refname)' refs/heads refs/remotes
"""
_OF_A_SESSION = re.compile(r"/moorage[/-]")
_MADE_HERE = re.compile(
    r"(\w+) \S*\{(\d+)\} (commit|cherry-pick|revert|am|.*: Merge made"
    r"|(rebase|pull)[^:]*\((pick|continue|squash|fixup|reword|edit|merge)\))"
)


def newest_foreign(history: Sequence[Sequence[str]], own: Collection[str]) -> str | None:
    """Each row is a commit and its parents, newest first. One that builds on `own` is own too."""
    tainted, found = set[str](), None
    for commit, *parents in reversed(history):
        if commit in own or not tainted.isdisjoint(parents):
            tainted.add(commit)
        else:
            found = commit
    return found


def taken_in(
    confiner: Confiner, identity: Identity, top: str, start: str, head: str, since_ms: int
) -> dict[bytes, Entry | None]:
    """The files that others' commits have changed since `start`, as those have left them.

    A commit is the session's if it was made in this tree, or is on no branch but a session's.
    """

    def ask(script: str, *arguments: str, given: str = "") -> bytes:
        command = confiner.quickly(confiner.in_repository(top, script, *arguments))
        return processes.run(command, given.encode())

    said = f"\n{ask(_HISTORY, head, start).decode(errors='replace')}"
    history, reflog, branch = re.split(r"(?m)^\.\n", said, maxsplit=2)
    tree = identity.worktree
    own_refs = {branch.strip(), tree and f"refs/heads/{tree.branch}"}
    refs = ask(_REFS, tree.repository if tree else "").decode(errors="replace").split("\n")[:-1]
    others = "".join(
        f"^{oid}\n"
        for oid, name in (line.split(" ", 1) for line in refs)
        if name not in own_refs and not _OF_A_SESSION.search(name)
    )
    listing = f"git rev-list --ignore-missing --max-count={MAX_COMMITS} --stdin"
    own = set(ask(listing, given=f"{head}\n^{start}\n{others}").decode().split())
    made = filter(None, map(_MADE_HERE.match, reflog.split("\n")))
    own |= {each[1] for each in made if int(each[2]) >= since_ms // 1000}
    if not (base := newest_foreign([row.split() for row in history.split("\n") if row], own)):
        return {}
    changes = stores.parse_changes(ask('git diff-tree -r -z "$1" "$2"', start, base))
    return {
        path: change.after
        for path, change in changes.items()
        if not any(side and side.mode == GITLINK for side in change)
    }
