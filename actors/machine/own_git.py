"""A git folder of a worktree's own, in which a sandboxed agent can commit.

To open the user's objects and refs to it would let it destroy their history. So the tree's `.git`
points at a folder beside the tree, which borrows the user's objects and settings. The host copies
the other branches in, and the agent's branch out. The user's repository goes on listing the tree.
"""

from __future__ import annotations

import os
import shutil
import threading
from pathlib import Path

from msgspec.structs import replace

from moorage.actors.machine import git as gits
from moorage.actors.machine.git import CHECKOUT_S, Access, Git, GitError
from moorage.actors.machine.sandbox.fitting import with_sandbox
from moorage.actors.machine.site import Site
from moorage.events.model.effects import Open
from moorage.events.model.places import Worktree

ALTERNATES = "objects/info/alternates"
# With `commondir`, an agent could have git read another folder's settings.
FIXED = ("config", "commondir", "hooks", ALTERNATES)
_making = threading.Lock()

# $1 is the new folder, and $2 the repository. It runs in the tree.
_MAKE = """
listed=$(git rev-parse --absolute-git-dir)
format=$(git rev-parse --show-object-format)
set_up() { git config --file "$1/config" --add "$2" "$3"; }
mkdir -p "$1/objects/info" "$1/refs/heads" "$1/info" "$1/hooks"
printf '%s\\n' "$2/objects" > "$1/objects/info/alternates"
echo . > "$1/commondir"
if [ "$format" = sha1 ]; then set_up "$1" core.repositoryFormatVersion 0; else
    set_up "$1" core.repositoryFormatVersion 1; set_up "$1" extensions.objectFormat "$format"
fi
for file in "$2/config" "$listed/config.worktree"; do set_up "$1" include.path "$file"; done
(unset GIT_CONFIG_COUNT; git config core.hooksPath >/dev/null) || hooks="$2/hooks"
printf '[core]\\n\\tbare = false\\n\\tlogAllRefUpdates = true\\n' >> "$1/config"
[ -z "$hooks" ] || set_up "$1" core.hooksPath "$hooks"
for off in commit.gpgSign tag.gpgSign maintenance.auto; do set_up "$1" $off false; done
set_up "$1" gc.auto 0
set_up "$1" moorage.listed "$listed"
[ ! -d "$2/git-crypt" ] || ln -s "$2/git-crypt" "$1"
for name in shallow info/exclude info/attributes; do
    [ ! -f "$2/$name" ] || cp "$2/$name" "$1/$name"
done
for file in "$listed/index" "$listed"/sharedindex.* "$listed/info/sparse-checkout"; do
    [ ! -f "$file" ] || cp -p "$file" "$1/${file#"$listed/"}"
done
git for-each-ref --format='%(objectname) %(refname)' refs/heads refs/remotes refs/tags \\
    > "$1/packed-refs"
if own=$(git symbolic-ref -q HEAD); then echo "ref: $own"; else git rev-parse HEAD; fi > "$1/HEAD"
"""
_FETCH = """
fetch() {
    git -c protocol.file.allow=always -c fetch.prune=false -c fetch.pruneTags=false fetch --quiet \\
        --no-tags --no-write-fetch-head --no-auto-gc --no-recurse-submodules "$@"
}
"""
# $1 is the repository, and $2 the tree's branch.
_TAKE_IN = f"""{_FETCH}
fetch "$1" "+refs/heads/*:refs/heads/*" "+refs/remotes/*:refs/remotes/*" \\
    "+refs/tags/*:refs/tags/*" "^refs/heads/$2" \\
    "^$(git symbolic-ref -q HEAD || echo refs/heads/HEAD)"
"""
# $1 is the tree's own folder, $2 its branch, and $3 the repository.
_HAND_OUT = f"""{_FETCH}
own() {{ git --git-dir="$folder" "$@"; }}
folder=$1 branch=refs/heads/$2
export GIT_DIR="$(git config --file "$1/config" moorage.listed)"
[ -d "$GIT_DIR" ] || GIT_DIR=$3
for file in "$1"/lfs/objects/??/??/*; do
    kept=$3/${{file#"$1/"}}
    [ -f "$file" ] && [ ! -e "$kept" ] || continue
    mkdir -p "${{kept%/*}}" && cp "$file" "$kept.part"
    sum=$( (sha256sum || shasum -a 256) < "$kept.part" 2>/dev/null)
    if [ "${{sum%% *}}" = "${{file##*/}}" ]; then mv "$kept.part" "$kept"; else rm "$kept.part"; fi
done
! own rev-parse -q --verify "$branch" >/dev/null || fetch --update-head-ok "$1" "+$branch:$branch"
[ "$GIT_DIR" != "$3" ] || exit 0
if [ "$(own symbolic-ref -q HEAD)" = "$branch" ]; then git symbolic-ref HEAD "$branch"
elif head=$(own rev-parse -q --verify HEAD); then
    fetch "$1" HEAD
    git update-ref --no-deref HEAD "$head"
fi
"""


def folder_of(tree: str) -> Path:
    return Path(tree).with_name(f".git-{Path(tree).name}")


def opened_to(site: Site, opening: Open) -> Open:
    """With the git folder in which it may commit, if it has one, added to its sandbox."""
    identity, sandbox = opening.identity, opening.identity.settings.sandbox
    tree, clone, own = identity.worktree, identity.clone, None
    if sandbox.mode != "workspace-write":
        return opening
    if tree and tree.may_commit and os.path.isdir(tree.path):
        env = site.launcher.session_environment(identity)
        own = make(tree, gits.access_for(site, env, identity.settings))
    elif clone and clone.path and not tree:
        own = _of_clone(clone.path)
    if own is None:
        return opening
    fixed = [str(own / name) for name in FIXED if os.path.lexists(own / name)]
    # The user's repository may lie in a folder that is open, such as /tmp. Only naming it opens it.
    if tree and not any(Path(at).is_relative_to(tree.repository) for at in sandbox.writable_roots):
        fixed.append(tree.repository)
    sandbox = replace(sandbox, writable_roots=(*sandbox.writable_roots, str(own)))
    return replace(opening, identity=with_sandbox(identity, sandbox), fixed=tuple(fixed))


def make(worktree: Worktree, access: Access) -> Path:
    """A repeat changes nothing. Until the last step, the tree is the worktree that it was."""
    own, link = folder_of(worktree.path), Path(worktree.path, ".git")
    aside = own.with_name(f".part{own.name}")
    try:
        with _making:
            if not own.exists():
                shutil.rmtree(aside, ignore_errors=True)
                aside.mkdir()
                with gits.opened(worktree.path, access) as git:
                    named = (str(aside), worktree.repository)
                    git(_MAKE, *named, grants={str(aside): "write"}, timeout_s=CHECKOUT_S)
                aside.rename(own)
            if link.is_symlink() or link.read_bytes() != b"gitdir: %b\n" % bytes(own):
                aside.write_bytes(b"gitdir: %b\n" % bytes(own))
                aside.rename(link)
    except OSError as error:
        raise GitError(f"{own} cannot be made: {error.strerror}.") from error
    return own


def _of_clone(path: str) -> Path | None:
    """A clone is the session's own already."""
    own = Path(path, ".git")
    if own.is_symlink() or not own.is_dir():
        return None
    if not os.path.lexists(own / "commondir"):
        (own / "commondir").write_text(".\n")
    return own


def take_in(worktree: Worktree, access: Access) -> None:
    """The user's other branches and tags, as they are now."""
    if (own := folder_of(worktree.path)).exists():
        with gits.opened(str(own), access) as git:
            named = (worktree.repository, worktree.branch)
            git(_TAKE_IN, *named, grants=gits.writing(str(own)), timeout_s=CHECKOUT_S)


def hand_out(worktree: Worktree, access: Access) -> None:
    """Its branch and its head, with their commits, go into the user's repository."""
    if (own := folder_of(worktree.path)).exists():
        with gits.opened(worktree.repository, access) as git:
            named = (str(own), worktree.branch, worktree.repository)
            git(_HAND_OUT, *named, grants=gits.writing(worktree.repository), timeout_s=CHECKOUT_S)


def source_of(git: Git) -> str | None:
    """The user's repository, also where git runs in a tree that has a folder of its own."""
    top, found = git.top(), git.repository()
    if top and found == str(folder_of(top)):
        return git('read -r objects < "$1"; dirname "$objects"', f"{found}/{ALTERNATES}")
    return found
