"""A session's files, turn by turn."""

from __future__ import annotations

from typing import Annotated

from typer import Argument, BadParameter, Option

from moorage.ops.cli.declarations.checks import between, fits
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


@group.command()
def bisect(
    target: Target,
    session: Session,
    command: Annotated[
        str | None,
        Argument(
            metavar="COMMAND",
            callback=fits("BisectParams.command"),
            help="For a shell. Exit 0 passes, 125 skips, and any other fails.",
        ),
    ] = None,
    timeout: Annotated[
        float | None, Option(metavar="S", callback=between(1, 86_400), help="For each run of it.")
    ] = None,
    stop: Annotated[bool, Option("--stop", help="End the one that is under way.")] = False,
) -> int:
    """Find the first turn after which a command fails."""
    if stop == bool(command and command.strip()):
        raise BadParameter('Give a command, such as "make test", or else --stop.')
    from moorage.ops.cli.commands import bisect

    if command:
        return bisect.bisect(target, session, command, timeout)
    bisect.stop(target, session)
    return 0
