"""Planning the worktree that a checkpoint's files are laid over."""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import suppress

from msgspec.structs import replace

from moorage.actors.machine import projects, workspaces
from moorage.actors.machine.git import GitError
from moorage.actors.machine.site import Site
from moorage.events.model.identity import Identity


def planned(
    site: Site, identity: Identity, launch_env: Mapping[str, str] | None, head: str | None
) -> Identity:
    """It starts from `head` or, if git no longer has that, from where the session began."""
    earlier, baseline = identity.worktree, identity.baseline
    if not os.path.isdir(identity.cwd):
        source = projects.source_of(identity)
        twin = source + identity.cwd.removeprefix(earlier.path) if earlier else source
        identity = replace(identity, cwd=twin if os.path.isdir(twin) else source)

    def starting_at(base: str | None) -> Identity:
        own = workspaces.with_files(site, identity, launch_env, new_worktree=True, base=base)
        assert own.worktree is not None
        tree = replace(own.worktree, base=earlier.base if earlier else None)
        return replace(own, worktree=tree, baseline=baseline or own.baseline)

    for base in dict.fromkeys(filter(None, (head, baseline))):
        with suppress(GitError):
            return starting_at(base)
    return starting_at(None)
