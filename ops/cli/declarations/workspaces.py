"""A session's directory, and its project's commands."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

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


@group.command()
def gc(
    target: Target,
    older_than: Annotated[
        str, Option(metavar="AGE", help="How long ago they were archived or landed.")
    ] = "30d",
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would be freed.")] = False,
) -> None:
    """Free the worktrees, checkpoints and frames of archived or landed sessions."""
    from moorage.ops.cli.commands.gc import gc

    gc(target, older_than, dry_run=dry_run)
