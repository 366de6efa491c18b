"""The diff of a session that has no first checkpoint, from its baseline in git."""

from __future__ import annotations

import os
from contextlib import suppress

from moorage.actors.errors import LaunchError
from moorage.actors.machine import git as gits
from moorage.actors.machine.checkpoints import capturing, listing, patches
from moorage.actors.machine.checkpoints.diffs import Difference, Form
from moorage.actors.machine.site import Site
from moorage.events.model.identity import Identity

TIMEOUT_S = 55

# What is staged goes to an index and to objects of its own. Git LFS stores all that it is shown.
_DIFF = """
git() { command git -c lfs.storage="$TMPDIR/lfs" "$@"; }
index=$(git rev-parse --git-path index)
[ ! -f "$index" ] || cp -p "$index" "$TMPDIR/index"
mkdir -p "$TMPDIR/objects/info"
printf '%s\\n' "$1/objects" > "$TMPDIR/objects/info/alternates"
export GIT_INDEX_FILE="$TMPDIR/index" GIT_OBJECT_DIRECTORY="$TMPDIR/objects"
base=$(git rev-parse -q --verify "$2^{tree}" || git rev-parse -q --verify 'HEAD^{tree}' ||
    git hash-object -t tree /dev/null)
[ -z "$3" ] || git --literal-pathspecs add --intent-to-add --pathspec-from-file=- \\
    --pathspec-file-nul
git diff --no-ext-diff --no-textconv --no-color --ignore-submodules=dirty \\
    --src-prefix=a/ --dst-prefix=b/ $4 "$base"
echo
"""
_OPTIONS: dict[Form, str] = {"text": "--patch", "exact": "--binary", "stat": "--numstat -z"}


def diff(site: Site, identity: Identity, since_ms: int, form: Form) -> Difference | None:
    """None if its files are in no repository."""
    if not os.path.isdir(identity.cwd):
        raise LaunchError(f"The session's directory {identity.cwd} is gone.")
    access = capturing.access_of(site, identity)
    with gits.opened(identity.cwd, access) as git:
        top, repository = git.top(), git.repository()
    if not (top and repository):
        return None
    if identity.worktree or (identity.clone and identity.depth == 0):
        since_ms = 0
    with gits.opened(top, access) as git:
        untracked = git("git ls-files -z --others --exclude-standard").split("\0")[:-1]
        new = "\0".join(name for name in untracked if _is_new(top, name, since_ms))
        given = (repository, identity.baseline or "HEAD", "yes" if new else "", _OPTIONS[form])
        output = os.fsencode(git(_DIFF, *given, given=new, timeout_s=TIMEOUT_S))
    if form != "text" and len(output) >= gits.MAX_OUTPUT_BYTES:
        raise LaunchError("The diff is over 4 MiB, the limit for a session with no checkpoints.")
    return Difference(files=patches.parse_counts(output)) if form == "stat" else Difference(output)


def _is_new(top: str, name: str, since_ms: int) -> bool:
    with suppress(OSError):
        if not name.endswith("/"):  # which is another repository
            found = os.lstat(f"{top}/{name}")
            is_placeholder = listing.is_placeholder(os.fsencode(name), found)
            return found.st_ctime_ns // 10**6 >= since_ms and not is_placeholder
    return False
