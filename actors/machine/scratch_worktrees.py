"""The worktree in which a bisection tries one checkpoint after another."""

from __future__ import annotations

from moorage.actors.machine import workspaces
from moorage.actors.machine.checkpoints import capturing, restoring
from moorage.actors.machine.checkpoints import store as stores
from moorage.actors.machine.site import Site
from moorage.events.model.checkpoints import Shelf
from moorage.events.model.identity import Identity

AROUND_SETUP = ("before-setup", "after-setup")


def make(site: Site, identity: Identity, shelf: Shelf, name: str) -> None:
    workspaces.make_worktree(site, identity)
    restoring.lay(site, identity, shelf, name)
    capturing.capture(site, identity, shelf, AROUND_SETUP[0], None)


def lay(site: Site, identity: Identity, shelf: Shelf, name: str) -> None:
    """What the set-up has added stays, even if git does not ignore it."""
    capturing.capture(site, identity, shelf, AROUND_SETUP[1], None)
    restoring.lay(site, identity, shelf, name, AROUND_SETUP)


def remove(site: Site, identity: Identity, shelf: Shelf) -> None:
    assert identity.checkout is not None
    workspaces.abandon(site, identity)
    workspaces.remove(site, identity.settings, identity.worktree, None, discard=True)
    if stores.names(site, shelf):
        with stores.opened(site, shelf) as store:
            store.drop(*AROUND_SETUP, capturing.index_name(identity.checkout.top))
