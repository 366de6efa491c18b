"""The files of a session whose paths hold what a person has typed."""

from __future__ import annotations

import heapq
import os
from collections.abc import Iterator
from itertools import islice

from moorage.actors.machine import git as gits
from moorage.actors.machine.site import Site
from moorage.events.model.identity import Identity

MAX_FOUND, MAX_WALKED = 20, 20_000


def matching(site: Site, identity: Identity, query: str) -> tuple[str, ...]:
    """Those whose own name starts with it come first, and then the shorter paths."""
    wanted = query.casefold()

    def rank(path: str) -> tuple[bool, bool, int, str]:
        name = path.rpartition("/")[2].casefold()
        return not name.startswith(wanted), wanted not in name, len(path), path

    found = {p for p in _paths(site, identity) if p and p.isprintable() and wanted in p.casefold()}
    return tuple(heapq.nsmallest(MAX_FOUND, found, key=rank))


def _paths(site: Site, identity: Identity) -> list[str]:
    access = gits.access_for(site, site.launcher.session_environment(identity), identity.settings)
    with gits.opened(identity.cwd, access) as git:
        if git.top():
            return git("git ls-files -z --cached --others --exclude-standard").split("\0")[:-1]
    return list(islice(_walked(identity.cwd, str(site.private_folder)), MAX_WALKED))


def _walked(top: str, private_folder: str) -> Iterator[str]:
    for folder, inner, names in os.walk(top):
        inner[:] = (n for n in inner if n[0] != "." and os.path.join(folder, n) != private_folder)
        yield ""  # so that folders count towards the limit too
        yield from (os.path.relpath(os.path.join(folder, name), top) for name in names)
