"""The commands under `moorage key`."""

from __future__ import annotations

from typing import Annotated

from typer import Argument, Option

from moorage.ops.cli.declarations.checks import level
from moorage.ops.cli.declarations.group import Group
from moorage.ops.cli.target import Target

group = Group("key", "Give a phone, a CI job or a colleague limited access.")

Name = Annotated[str, Argument(metavar="NAME")]


@group.command()
def add(
    target: Target,
    name: Name,
    can: Annotated[
        str,
        Option(
            metavar="read|approve|run|admin",
            callback=level("key add ci --can run"),
            help="See; also answer and interrupt; also start and send, within the defaults; all.",
        ),
    ],
) -> None:
    """Make a key, and print its token once."""
    from moorage.ops.cli.commands.key import add

    add(target, name, can)


@group.command()
def ls(target: Target) -> None:
    """List the keys."""
    from moorage.ops.cli.commands.key import ls

    ls(target)


@group.command()
def revoke(target: Target, name: Name) -> None:
    """End a key, and its connections, at once."""
    from moorage.ops.cli.commands.key import revoke

    revoke(target, name)
