"""What was spent."""

from __future__ import annotations

from enum import StrEnum
from typing import Annotated

from typer import Option

from moorage.ops.cli.declarations.group import Group
from moorage.ops.cli.target import Target

group = Group()


class By(StrEnum):
    DAY = "day"
    PROJECT = "project"
    AGENT = "agent"
    MODEL = "model"
    SESSION = "session"


@group.command()
def usage(
    target: Target,
    since: Annotated[
        str | None,
        Option(metavar="TIME", help="Such as 8h, yesterday or 2026-03-01. Default: 30 days."),
    ] = None,
    by: Annotated[By, Option(help="What to have one row for.")] = By.DAY,
) -> None:
    """Show tokens, their cost, and how much of each account's quota is used."""
    from moorage.ops.cli.commands.usage import usage

    usage(target, since, by.value)
