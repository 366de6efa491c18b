"""A session's files, turn by turn."""

from __future__ import annotations

from typing import Annotated

from typer import Option

from moorage.ops.cli.declarations.checks import between
from moorage.ops.cli.declarations.group import Group
from moorage.ops.cli.declarations.options import Session
from moorage.ops.cli.target import Target

group = Group()


@group.command()
def diff(
    target: Target,
    session: Session,
    turn: Annotated[
        int | None, Option(metavar="N", callback=between(0, 2**53), help="Only that turn.")
    ] = None,
    stat: Annotated[bool, Option("--stat", help="Only count the lines of each file.")] = False,
) -> None:
    """Show what a session has changed."""
    from moorage.ops.cli.commands.diff import diff

    diff(target, session, turn, stat=stat)


@group.command()
def checkpoints(target: Target, session: Session) -> None:
    """List the turns that a session can go back to."""
    from moorage.ops.cli.commands.checkpoints import checkpoints

    checkpoints(target, session)


@group.command()
def rewind(
    target: Target,
    session: Session,
    to: Annotated[
        int, Option(metavar="N", callback=between(0, 2**53), help="The turn; 0 is the start.")
    ],
    in_place: Annotated[
        bool, Option("--in-place", help="In this session and its directory, and not in new ones.")
    ] = False,
) -> None:
    """Go back to the files and conversation after a turn."""
    from moorage.ops.cli.commands.rewind import rewind

    rewind(target, session, to, in_place=in_place)
