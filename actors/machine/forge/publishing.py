"""Pushing a session's branch and opening its pull request. A repeat changes nothing."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from msgspec.structs import replace

from moorage.actors.machine import git as gits
from moorage.actors.machine.forge import programs, remotes, transfers, wire
from moorage.actors.machine.forge.api import Api, RefusedError
from moorage.actors.machine.forge.programs import ForgeError, Programs
from moorage.actors.machine.forge.remotes import Remote, Route
from moorage.actors.machine.forge.transfers import Transfers
from moorage.actors.machine.site import Site
from moorage.events.model.identity import Identity
from moorage.events.model.pull_requests import Published, PullRequest, Source


@dataclass(frozen=True)
class Offer:
    """`pushed` is what this session last put on its branch there. `ended` has the numbers of its
    pull requests that are known to be over, and `mark` is in the body of each that it opens."""

    source: Source
    commit: str
    into: str | None
    title: str
    body: str
    mark: str
    pushed: str | None = None
    ended: tuple[int, ...] = ()


@contextmanager
def connected(
    site: Site, identity: Identity, user: Programs, source: Source, base: str | None
) -> Iterator[tuple[Route, Transfers]]:
    access = gits.access_for(site, user.env, identity.settings)
    with gits.opened(source.repository, access) as own:
        route = remotes.route(own, source, base)
        with transfers.opened(user, own, source.repository, access, source.start) as git:
            yield route, git


def publish(site: Site, identity: Identity, offer: Offer) -> Published:
    source, user = offer.source, programs.of_user(site, identity)
    with connected(site, identity, user, source, offer.into) as (route, git):
        if project := _on_github(user, route, source.branch):
            git.lend_login_of(project.api.host)
        found = project.find(offer) if project else None
        base = found.base.ref if found else _base(git, route, offer)
        target = git.fetch(route.origin, base)
        pull = project.named(found) if project and found else None
        done = Published("pushed", source, route.fork.name, base, pull, offer.commit)
        if found and found.merged_at:
            is_early = not _has_all(found, offer)
            return replace(done, outcome="merged", commit=found.merge_commit_sha, is_early=is_early)
        if found and found.state != "open":
            return replace(done, outcome="closed", commit=None)
        if not found and git.has(offer.commit, within=target):
            return replace(done, outcome="unchanged", commit=None)
        is_own = bool(offer.pushed or (found and offer.mark in (found.body or "")))
        if theirs := _push(git, route.fork, offer, is_own=is_own):
            return replace(done, outcome="behind", commit=theirs)
    return replace(done, pull=project.open(offer, base)) if project and not pull else done


def _has_all(pull: wire.Pull, offer: Offer) -> bool:
    return offer.commit in (pull.head.sha, offer.pushed)


def _base(git: Transfers, route: Route, offer: Offer) -> str:
    base = offer.into or git.default_branch(route.origin)
    if base == offer.source.branch:
        raise ForgeError(f"{base} is the session's own branch. Name another with `land --into`.")
    if not base or git.tip(route.origin, base) is None:
        named = f"no branch {base}" if base else "no default branch"
        raise ForgeError(f"{route.origin.name} has {named}. Push it, or use `land --into`.")
    return base


def _push(git: Transfers, remote: Remote, offer: Offer, *, is_own: bool) -> str | None:
    """Only the session's own push is replaced. If others have added to that, it gives theirs."""
    branch = offer.source.branch
    there = git.tip(remote, branch)
    if there not in (None, offer.pushed, offer.commit):
        there = git.fetch(remote, branch)
        is_merged_in = git.has(there, within=offer.commit)
        if not is_own and (not is_merged_in or git.has(there, within=offer.source.start)):
            raise ForgeError(
                f"{remote.name} has a branch {branch} that is not this session's. "
                "Delete or rename it there, or push the work under another name yourself."
            )
        if not is_merged_in:
            return there
    if there != offer.commit:
        git.push(remote, branch, offer.commit, there)
    return None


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
        if found := next((pull for pull in pulls if pull.state == "open"), None):
            return found
        last = next((pull for pull in pulls if offer.mark in (pull.body or "")), None)
        if last and last.number in offer.ended:  # only new work, or a refused one, gets another
            return last if last.merged_at and _has_all(last, offer) else None
        return last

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
