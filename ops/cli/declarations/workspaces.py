"""A session's directory, and its project's commands."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Argument

from moorage.ops.cli.declarations.group import Group
from moorage.ops.cli.declarations.options import Session
from moorage.ops.cli.target import Target

group = Group()


@group.command()
def path(target: Target, session: Session) -> None:
    """Print a session's directory."""
    from moorage.ops.cli.commands.path import path

    path(target, session)


@group.command()
def trust(
    target: Target,
    directory: Annotated[Path | None, Argument(metavar="[DIR]", help="Default: here.")] = None,
) -> None:
    """Show the commands in a project's moorage.toml, and accept them."""
    from moorage.ops.cli.commands.trust import trust

    trust(target, directory or Path())
