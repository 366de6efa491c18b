"""Which work tree a new session's checkpoints are of, and which store they go to."""

from __future__ import annotations

import hashlib
import os
from contextlib import suppress

from msgspec.structs import replace

from moorage.actors.errors import LaunchError
from moorage.actors.machine import projects
from moorage.actors.machine.checkpoints import processes
from moorage.actors.machine.git import Access
from moorage.events.model.checkpoints import Checkout
from moorage.events.model.identity import Identity


def at(top: str, repository: str | None = None) -> Checkout:
    named = os.fsencode(repository or f"{top}/.git")
    return Checkout(top, hashlib.sha256(named).hexdigest()[:16])


def in_worktree(identity: Identity) -> Identity:
    """A fork or a thread keeps to the store of the session that it comes from."""
    tree, before = identity.worktree, identity.checkout
    assert tree is not None
    own = Checkout(tree.path, before.store) if before else at(tree.path, tree.repository)
    return replace(identity, checkout=own)


def in_place(identity: Identity, access: Access) -> Identity:
    """For one that works in files that are there. A thread keeps to its parent's store."""
    top, head = projects.checkout_of(identity.cwd), None
    if top is None:
        return replace(identity, baseline=None, checkout=None)
    with suppress(LaunchError), processes.confining(access) as confiner:
        asked = confiner.in_repository(str(top), "git rev-parse -q --verify HEAD")
        head = processes.run(confiner.quickly(asked)).decode().strip()
    is_same = identity.checkout is not None and identity.checkout.top == str(top)
    return replace(identity, baseline=head, checkout=identity.checkout if is_same else at(str(top)))
