"""The morning's report."""

from __future__ import annotations

from typing import Annotated

from typer import Option

from moorage.ops.cli.declarations.group import Group
from moorage.ops.cli.target import Target

group = Group()


@group.command()
def report(
    target: Target,
    since: Annotated[
        str, Option(metavar="TIME", help="Such as 8h, 22:00, yesterday or 2026-03-01.")
    ] = "24h",
    everything: Annotated[bool, Option("--all", help="List every row, however many.")] = False,
) -> None:
    """Show what needs you, what failed, what is ready and what has landed."""
    from moorage.ops.cli.commands.report import report

    report(target, since, everything=everything)
