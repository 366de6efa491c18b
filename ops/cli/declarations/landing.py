"""Bringing a session's work onto a branch."""

from __future__ import annotations

from typing import Annotated

from typer import Option

from moorage.ops.cli.declarations.checks import fits
from moorage.ops.cli.declarations.group import Group
from moorage.ops.cli.declarations.options import Session
from moorage.ops.cli.target import Target

group = Group()


@group.command()
def land(
    target: Target,
    session: Session,
    into: Annotated[
        str | None,
        Option(
            metavar="BRANCH",
            callback=fits("LandParams.into"),
            help="By default, the branch that its work started from.",
        ),
    ] = None,
    check: Annotated[
        str | None,
        Option(
            metavar="COMMAND",
            callback=fits("LandParams.check"),
            help="Must pass on the merged result. By default the goal's, or the project's.",
        ),
    ] = None,
    squash: Annotated[bool, Option("--squash", help="As one commit.")] = False,
    pr: Annotated[bool, Option("--pr", help="Push it, and open a pull request.")] = False,
) -> int:
    """Bring a session's work onto a branch, if it passes the check there."""
    from moorage.ops.cli.commands.land import land

    return land(target, session, into, check, squash=squash, pr=pr)
