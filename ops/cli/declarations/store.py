"""The commands under `moorage store`."""

from __future__ import annotations

from moorage.ops.cli.declarations.group import Group
from moorage.ops.cli.declarations.options import Folder
from moorage.ops.cli.target import Target

group = Group("store", "Care for the log.")


@group.command(url=False)
def check(target: Target) -> int:
    """Look for damage."""
    from moorage.ops.cli.commands.store import check

    return check(target)


@group.command(url=False)
def rebuild(target: Target) -> int:
    """Make every view anew from the log."""
    from moorage.ops.cli.commands.store import rebuild

    return rebuild(target)


@group.command(url=False)
def compact(target: Target) -> None:
    """Wipe what was deleted, and give its space back."""
    from moorage.ops.cli.commands.store import compact

    compact(target)


@group.command(url=False)
def backup(target: Target, folder: Folder) -> None:
    """Copy the store into a new folder. The host may be running."""
    from moorage.ops.cli.commands.store import backup

    backup(target, folder)


@group.command(url=False)
def restore(target: Target, folder: Folder) -> None:
    """Replace the store with a backup."""
    from moorage.ops.cli.commands.store import restore

    restore(target, folder)
