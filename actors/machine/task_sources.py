"""What a queued task must know now of the repository in which it starts later."""

from __future__ import annotations

from contextlib import suppress

from moorage.actors.machine import git as gits
from moorage.actors.machine.git import GitError
from moorage.actors.machine.site import Site
from moorage.events.model.identity import Identity


def current_branch(site: Site, identity: Identity) -> str | None:
    """So that a task follows that branch, whichever the user checks out while it waits."""
    access = gits.access_for(site, site.launcher.session_environment(identity), identity.settings)
    with suppress(GitError), gits.opened(identity.cwd, access) as git:
        return git("git symbolic-ref -q HEAD").removeprefix("refs/heads/")
    return None
