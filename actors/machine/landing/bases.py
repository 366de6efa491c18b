"""Starting a session from a commit that has the work of those that it waited for."""

from __future__ import annotations

from collections.abc import Mapping

from msgspec.structs import asdict, replace

from moorage.actors.machine import git as gits
from moorage.actors.machine import workspaces
from moorage.actors.machine.git import Git, GitError
from moorage.actors.machine.landing import commits, trees
from moorage.actors.machine.landing.repository import has, opened
from moorage.actors.machine.site import Site
from moorage.events.model.identity import Identity
from moorage.events.model.places import Workplace
from moorage.events.text.landing_wording import names
from moorage.events.text.wording import short_id


def placed(identity: Identity, workplace: Workplace) -> Identity:
    return replace(identity, **asdict(workplace), unplaced=None)


def with_work(
    site: Site, identity: Identity, workplace: Workplace, works: Mapping[str, str]
) -> Workplace:
    """`works` has a commit for each session. It gets a worktree if its directory lacks one."""
    own = placed(identity, workplace)
    assert identity.unplaced is not None
    if not identity.unplaced.new_worktree:
        with opened(site, own, own.cwd) as git:
            if all(has(git, "HEAD", commit) for commit in works.values()):
                return workplace
        own = workspaces.with_files(
            site, own, site.launcher.launch_env(own, None), new_worktree=True
        )
    assert own.worktree is not None
    start = own.worktree.start
    with opened(site, own, own.worktree.repository) as git:
        for session_id, commit in works.items():
            start = _with(site, git, own, start, commit, short_id(session_id))
    tree = replace(own.worktree, start=start)
    return Workplace(own.cwd, own.location, own.account_home, start, tree, own.clone, own.checkout)


def _with(site: Site, git: Git, own: Identity, start: str, commit: str, whose: str) -> str:
    assert own.worktree is not None
    if has(git, start, commit):
        return start
    if has(git, commit, start):
        return commit
    repository = own.worktree.repository
    merged = trees.merge(git, repository, start, commit)
    if merged.tree is None:
        raise GitError(
            f"It cannot start: the work of {whose} conflicts with the rest of its base in "
            f"{names(merged.conflicts)}. Merge {commit[:10]} into "
            f"{own.worktree.onto or 'that base'}, and then use `moorage retry`."
        )
    text = commits.message(own, f"Merge the work of {whose}")
    written = commits.written(site, own, repository, merged.tree, (start, commit), text)
    return git(commits.STORE, grants=gits.writing(repository), given=written)
