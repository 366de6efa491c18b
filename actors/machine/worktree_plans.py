"""Planning a worktree: its place, its branch and its first commit. Nothing is made yet."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from moorage.actors.machine import git as gits
from moorage.actors.machine import own_git, projects
from moorage.actors.machine.filling import INCLUDE_FILE
from moorage.actors.machine.git import Access, Git, GitError
from moorage.events.model.identity import Identity, SetupWanted
from moorage.events.model.places import Worktree

_LOOK = """
git rev-parse -q --verify --end-of-options "$1" >"$TMPDIR/named" &&
    git rev-parse -q --verify "$(cat "$TMPDIR/named")^{commit}" 2>/dev/null || echo
git check-ref-format "refs/heads/$2" && echo valid || echo
git rev-parse --absolute-git-dir
echo "$(git rev-parse -q --verify --symbolic-full-name --end-of-options "$1" 2>/dev/null)"
echo "$(git symbolic-ref -q HEAD)"
git --git-dir="$3" for-each-ref --format='%(refname:lstrip=2)' "refs/heads/${2%%/*}"
"""


def short_name(identity: Identity) -> str:
    return f"{identity.session_id[:8].lower().strip('-')}-{identity.epoch[:4]}"


def with_worktree(
    identity: Identity,
    root: Path,
    access: Access,
    base: str | None = None,
    branch: str | None = None,
) -> Identity:
    """With no `base`, it starts from the commit that the session's directory is at."""
    name, root = short_name(identity), root.resolve()
    if identity.worktree:  # of its parent, from whose last commit it starts
        own_git.hand_out(identity.worktree, access)
    with gits.opened(identity.cwd, access) as git:
        top, repository = git.top(), own_git.source_of(git)
        # A repository's settings can name any folder as its top.
        if not (top and repository and Path(identity.cwd).is_relative_to(top)):
            raise GitError(f"A worktree needs a git repository, and {identity.cwd} is in none.")
        start, branch, own_folder, named, current = _look(git, top, repository, base, branch, name)
    is_main = os.path.realpath(own_folder) == repository
    source = _source(identity, top, repository, root, is_main=is_main)
    setup = _setup(identity, start)
    if setup.command is None:
        projects.commands_in(source)  # so that a mistake in it is refused now
    _check_patterns(Path(source, INCLUDE_FILE))
    project = re.sub(r"[^\w.-]", "_", Path(repository.removesuffix("/.git")).name)
    path = root / f"{project}-{name}"
    cwd = str(path / os.path.relpath(identity.cwd, top))
    location = replace(identity.location, workspace_id=cwd, workspace_kind="git-worktree")
    tree = Worktree(str(path), branch, repository, start, may_commit=True, source=source, base=base)
    tree = replace(tree, onto=(base and _branch_in(named)) or _own_target(identity, current))
    return replace(identity, cwd=cwd, location=location, worktree=tree, baseline=start, setup=setup)


def _look(
    git: Git, top: str, repository: str, base: str | None, wanted: str | None, name: str
) -> tuple[str, str, str, str, str]:
    """Its first commit and its branch, the git folder of the checkout that it is made from, and
    the refs that `base` names and that are checked out there."""
    branch = wanted or f"moorage/{name}"
    found = git(_LOOK, base or "HEAD", branch, repository)
    start, is_valid, own_folder, named, current, *near = found.split("\n")
    if not start and base:
        advice = "Name a branch, a tag or a commit, and fetch it first if it is a remote's."
        raise GitError(f"{top} has no commit {base!r} to start from. {advice}")
    if not start:
        raise GitError(f"A worktree starts from a commit, and {top} has none yet.")
    if not is_valid or branch.startswith("-") or branch in ("HEAD", "@"):
        raise GitError(f"git does not take {branch!r} as the name of a branch. Choose another.")
    if wanted in near:
        advice = f"Choose another name, and start from that one with --base {wanted}."
        raise GitError(f"The branch {wanted} exists already. {advice}")
    in_the_way = [n for n in near if branch.startswith(f"{n}/") or n.startswith(f"{branch}/")]
    if in_the_way and wanted:
        raise GitError(f"git cannot have a branch {wanted} beside {in_the_way[0]}. Choose another.")
    return start, f"moorage-{name}" if in_the_way else branch, own_folder, named, current


def _branch_in(ref: str) -> str | None:
    found = re.fullmatch(r"refs/(?:heads|remotes/[^/]+)/(.+)", ref)
    return found[1] if found else None


def _own_target(identity: Identity, current: str) -> str | None:
    """A thread works for its parent's branch, and a fork for the same as its original."""
    is_fork = identity.worktree and identity.source != "task"
    return identity.worktree.onto if identity.worktree and is_fork else _branch_in(current)


def _source(identity: Identity, top: str, repository: str, root: Path, *, is_main: bool) -> str:
    if identity.worktree:
        return projects.source_of(identity)
    if is_main:
        return top
    if repository.endswith("/.git"):
        return os.path.dirname(repository)
    # A bare repository has no main checkout. One of the user's own will do, but no agent's.
    return repository if Path(top).is_relative_to(root) else top


def _setup(identity: Identity, start: str) -> SetupWanted:
    """A thread's set-up runs whatever its parent has committed, and so gets no more network than
    that has, unless it starts where a person began the parent."""
    before, tree = identity.setup, identity.worktree
    began_at = tree.start if tree else None
    is_persons = before is not None and before.network and start == began_at
    return SetupWanted(
        identity.session_id, before.command if before else None, not identity.depth or is_persons
    )


def _check_patterns(path: Path) -> None:
    """In UTF-16, git would find no pattern there and say nothing."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                if b"\0" in file.read(4096):
                    raise GitError(f"{path} is not UTF-8. Save it in that encoding.")
