"""Pushing a session's branch and opening its pull request. A repeat changes nothing."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from moorage.actors.machine import git as gits
from moorage.actors.machine.forge import programs, remotes, transfers, wire
from moorage.actors.machine.forge.api import Api, RefusedError
from moorage.actors.machine.forge.programs import ForgeError, Programs
from moorage.actors.machine.forge.remotes import Route
from moorage.actors.machine.forge.transfers import Transfers
from moorage.actors.machine.site import Site
from moorage.events.model.identity import Identity
from moorage.events.model.places import Worktree
from moorage.events.model.pull_requests import Published, PullRequest


@dataclass(frozen=True)
class Offer:
    """`pushed` is what this session last put on its branch there. `ended` has the numbers of its
    pull requests that are known to be over, and `mark` is in the body of each that it opens."""

    commit: str
    into: str | None
    title: str
    body: str
    mark: str
    pushed: str | None = None
    ended: tuple[int, ...] = ()


@contextmanager
def connected(
    site: Site, identity: Identity, user: Programs, into: str | None
) -> Iterator[tuple[Route, Transfers]]:
    tree, access = identity.worktree, gits.access_for(site, user.env, identity.settings)
    assert tree is not None
    with gits.opened(tree.repository, access) as git:
        route = remotes.route(git, tree.repository, into, tree.base)
        with transfers.opened(user, git, tree.repository, access, tree.start) as git_there:
            yield route, git_there


def publish(site: Site, identity: Identity, offer: Offer) -> Published:
    tree, user = identity.worktree, programs.of_user(site, identity)
    assert tree is not None
    with connected(site, identity, user, offer.into) as (route, git):
        project = _on_github(user, route, tree.branch)
        if project:
            git.lend_login_of(project.api.host)
        found = project.find(offer) if project else None
        base = found.base.ref if found else route.base or git.default_branch(route.origin)
        if not base or git.tip(route.origin, base) is None:
            named = f"no branch {base}" if base else "no default branch"
            raise ForgeError(f"{route.origin.name} has {named}. Push it, or name one with --into.")
        if base == tree.branch:
            raise ForgeError(f"{base} is the session's own branch. Name another with --into.")
        git.fetch(route.origin, base)
        name, pull = route.fork.name, project.named(found) if project and found else None
        if found and found.state != "open":
            merged = found.merge_commit_sha if found.merged_at else None
            return Published("merged" if found.merged_at else "closed", name, base, pull, merged)
        if not found and git.has(offer.commit, within=f"refs/remotes/{route.origin.name}/{base}"):
            return Published("unchanged", name, base)
        if not _push(git, route, tree, offer):
            return Published("behind", name, base, pull)
    pull = pull or (project.open(offer, base) if project else None)
    return Published("pushed", name, base, pull, offer.commit)


def _push(git: Transfers, route: Route, tree: Worktree, offer: Offer) -> bool:
    """False if others have added to the branch there. Only the session's own push is replaced."""
    there = git.tip(route.fork, tree.branch)
    if there not in (None, offer.pushed, offer.commit):
        assert there is not None
        git.fetch(route.fork, tree.branch)
        is_merged_in = git.has(there, within=offer.commit)
        if offer.pushed is None and (not is_merged_in or git.has(there, within=tree.start)):
            raise ForgeError(
                f"{route.fork.name} has a branch {tree.branch} that is not this session's. "
                "Delete or rename it there, or push the work under another name yourself."
            )
        if not is_merged_in:
            return False
    if there != offer.commit:
        git.push(route.fork, tree.branch, offer.commit, there)
    return True


@dataclass(frozen=True)
class _Project:
    api: Api
    name: str
    head: str  # `owner:branch`

    def named(self, pull: wire.Pull) -> PullRequest:
        return PullRequest(self.api.host, self.name, pull.number, pull.html_url, pull.base.ref)

    def find(self, offer: Offer) -> wire.Pull | None:
        """An earlier branch of that name may have had pull requests too, but none that is open."""
        pages = self.api.pages(
            f"repos/{self.name}/pulls", list[wire.Pull], head=self.head, state="all"
        )
        pulls = [pull for page in pages for pull in page]
        own = [p for p in pulls if offer.mark in (p.body or "") and p.number not in offer.ended]
        return next(iter([pull for pull in pulls if pull.state == "open"] + own), None)

    def open(self, offer: Offer, base: str) -> PullRequest:
        fields = {"title": offer.title, "head": self.head, "base": base}
        try:
            return self.named(
                self.api.post(f"repos/{self.name}/pulls", wire.Pull, offer.body, **fields)
            )
        except RefusedError as error:
            # The gh of a host that was killed may have got there first.
            if error.status == 422 and (found := self.find(offer)):
                return self.named(found)
            raise


def _on_github(user: Programs, route: Route, branch: str) -> _Project | None:
    if not (origin := remotes.project_of(user, route.origin)):
        return None
    fork = origin if route.fork.name == route.origin.name else remotes.project_of(user, route.fork)
    if fork is None or fork[0] != origin[0]:
        return None
    return _Project(Api(user, origin[0]), origin[1], f"{fork[1].partition('/')[0]}:{branch}")
