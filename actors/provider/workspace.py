"""What a session needs before its first agent starts: a machine, and its clone or worktree."""

from __future__ import annotations

from moorage.actors.errors import LaunchError
from moorage.actors.machine import clones, workspaces
from moorage.actors.machine.site import Machine
from moorage.actors.runtime.shared import Runtime
from moorage.events.model.effects import Open
from moorage.events.model.identity import Identity
from moorage.events.model.observations import Gone, Placed


def place(runtime: Runtime, identity: Identity) -> Placed | Gone:
    """Raises HeldUpError until a machine has room for it, and its clone is made."""
    try:
        machine = runtime.admit(identity)
        return Placed(machine.do(workspaces.place, identity, machine.name))
    except LaunchError as error:
        return Gone(str(error), lasting=True)


def abandon(runtime: Runtime, identity: Identity) -> None:
    if not identity.placement:
        clones.abandon(runtime.site, identity)


def make_worktree(machine: Machine, opening: Open) -> None:
    if opening.identity.worktree and opening.handle is None:
        machine.do(workspaces.make_worktree, opening.identity)
