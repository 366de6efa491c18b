"""Looking at sessions, approvals and nodes."""

from __future__ import annotations

from functools import partial
from typing import Annotated

from typer import Argument, Option

from moorage.ops.cli.declarations.checks import between
from moorage.ops.cli.declarations.group import Group
from moorage.ops.cli.declarations.options import Session
from moorage.ops.cli.target import Target

group = Group()


@group.command()
def ls(
    target: Target,
    archived: Annotated[bool, Option("--archived", help="List the archived ones.")] = False,
    reviewers: Annotated[bool, Option("--reviewers", help="List the Guardian's.")] = False,
    everything: Annotated[bool, Option("--all", help="Not only the newest 100.")] = False,
    status: Annotated[
        list[str] | None,
        Option(metavar="S", help="Only with this STATUS, such as needs-approval. Repeatable."),
    ] = None,
    here: Annotated[bool, Option("--here", help="Only this folder's.")] = False,
    since: Annotated[
        str | None, Option(metavar="TIME", help="Only if updated since, such as 2h or yesterday.")
    ] = None,
) -> None:
    """List sessions."""
    from moorage.ops.cli.commands.ls import ls

    narrow = None
    if status or here or since is not None:
        from moorage.ops.cli.commands.ls_filters import matching

        narrow = partial(matching, statuses=status or (), here=here, since=since)
    ls(target, archived=archived, reviewers=reviewers, everything=everything, narrow=narrow)


@group.command()
def show(
    target: Target,
    session: Session,
    last: Annotated[
        int | None, Option(metavar="N", callback=between(1, 10**9), help="Only the last N turns.")
    ] = None,
) -> None:
    """Print a session's journal."""
    from moorage.ops.cli.commands.show import show

    show(target, session, last)


@group.command()
def output(
    target: Target,
    session: Session,
    item: Annotated[
        int,
        Argument(metavar="ITEM", callback=between(1, 2**53), help="The number that `show` gives."),
    ],
) -> None:
    """Print all of a command's output."""
    from moorage.ops.cli.commands.output import output

    output(target, session, item)


@group.command()
def approvals(target: Target) -> None:
    """List what waits for a person."""
    from moorage.ops.cli.commands.approvals import approvals

    approvals(target)


@group.command()
def nodes(target: Target) -> None:
    """List the cluster's nodes, with their agents."""
    from moorage.ops.cli.commands.nodes import nodes

    nodes(target)
