"""Bringing a session's work to the repository in which it is merged, or from which it is pushed."""

from __future__ import annotations

import hashlib
import os
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from moorage.actors.machine import git as gits
from moorage.actors.machine import projects, repositories
from moorage.actors.machine.landing import leftovers, transfers
from moorage.actors.machine.landing.repository import StuckError, opened
from moorage.actors.machine.landing.transfers import Repository
from moorage.actors.machine.site import Machine, Site
from moorage.events.model.identity import Identity

# $1 is what a clone or an older worktree was asked to start from.
_ONTO = """
for ref in "refs/heads/$1" "refs/remotes/origin/$1"; do
    if git show-ref -q --verify "$ref"; then printf '%s\\n' "$1"; exit; fi
done
ref=$(git symbolic-ref -q "$2") || exit 0
ref=${ref#refs/heads/}
printf '%s\\n' "${ref#refs/remotes/origin/}"
"""
_ORIGIN = "git config remote.origin.url || true"
_MAKE_BARE = """
git init --quiet --bare --template= --object-format="$2" .
[ -z "$1" ] || git config remote.origin.url "$1"
"""


class Work(NamedTuple):
    """`commit` is in `repository`, a git folder whose checkout is `source`, if it has one.

    It began at `start`, and `onto` is the branch that it began from, if that is known.
    """

    commit: str
    repository: str
    source: str
    start: str | None
    onto: str | None
    is_on_host: bool = True


def to_push(host: Site, machine: Machine, identity: Identity, title: str) -> Work:
    """Commits what the agent left, under `title`, and brings that to the host's machine.

    If the host lacks a node's repository, it gets a bare one with the same `origin`. This blocks.
    It raises HeldUpError for a node that is away, `UnfinishedError` for what the agent must mend,
    `StuckError` for what a person must, and LaunchError for what may pass.
    """
    work = machine.do(_where_it_is, identity, title)
    if not identity.node:
        return work
    if not _is_also_on_host(identity):
        origin = machine.do(_origin, identity, work.repository)
        bare = _bare(host, identity, origin, work)
        return _brought(host, machine, identity, work, bare, bare)
    return _brought(host, machine, identity, work, work.repository, work.source)


def to_merge(host: Site, machine: Machine, identity: Identity, title: str, in_place: bool) -> Work:
    """Like `to_push`. It stays on a node whose repository the host lacks, and leaves a clone."""
    work = machine.do(_where_it_is, identity, title)
    if identity.clone and not in_place:
        url = identity.clone.url
        path = unquote(urlsplit(url).path) if url.lower().startswith("file:") else url
        if not (os.path.isabs(path) and os.path.isdir(path)):
            advice = "Use `moorage land --pr`."
            raise StuckError(f"It works in a clone of {url}, which the host has not. {advice}")
        source = repositories.main_checkout(os.path.realpath(path))
        return _brought(
            host, machine, identity, work, repositories.repository_of(Path(source)), source
        )
    if identity.node and (in_place or not _is_also_on_host(identity)):
        return work._replace(is_on_host=False)
    return _brought(host, machine, identity, work, work.repository, work.source)


def _is_also_on_host(identity: Identity) -> bool:
    tree = identity.worktree
    return bool(tree and not identity.clone and os.path.isfile(f"{tree.repository}/HEAD"))


def _where_it_is(site: Site, identity: Identity, title: str) -> Work:
    tree, clone, repository = identity.worktree, identity.clone, leftovers.repository_of(identity)
    commit, onto = leftovers.commit(site, identity, title), tree.onto if tree else None
    if onto is None:
        named = (tree.base, "HEAD") if tree else (clone and clone.ref, "refs/remotes/origin/HEAD")
        with opened(site, identity, repository) as git:
            onto = git(_ONTO, named[0] or "", named[1]) or None
    start = tree.start if tree else clone.start if clone else None
    return Work(commit, repository, projects.source_of(identity), start, onto)


def _brought(
    host: Site, machine: Machine, identity: Identity, work: Work, repository: str, source: str
) -> Work:
    there = Repository(machine, work.repository)
    transfers.copy(identity, work.commit, there, Repository(host, repository))
    return work._replace(repository=repository, source=source)


def _origin(site: Site, identity: Identity, repository: str) -> str:
    with opened(site, identity, repository) as git:
        return identity.clone.url if identity.clone else git(_ORIGIN)


def _bare(host: Site, identity: Identity, origin: str, work: Work) -> str:
    name = hashlib.sha256(os.fsencode(origin or work.repository)).hexdigest()[:16]
    folder = host.worktree_root.resolve() / ".returned" / f"{name}.git"
    folder.mkdir(parents=True, exist_ok=True)
    with gits.changing, opened(host, identity, str(folder)) as git:
        kind = "sha1" if len(work.commit) == 40 else "sha256"
        git(_MAKE_BARE, origin, kind, grants={str(folder): "write"})
    return str(folder)
