"""The commands under `moorage rules`."""

from __future__ import annotations

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from moorage.ops.cli.declarations.group import Group
from moorage.ops.cli.target import Target

group = Group("rules", "Try the rules that answer approvals, and get new ones.")


class Kind(StrEnum):
    COMMAND = "command"
    PATH = "path"
    HOST = "host"
    TOOL = "tool"


@group.command("test")
def try_one(
    target: Target,
    command: Annotated[str, Argument(metavar="COMMAND", help="In quotes, or - for stdin.")],
    kind: Annotated[Kind, Option("--as", help="What COMMAND is.")] = Kind.COMMAND,
    cwd: Annotated[Path, Option(metavar="DIR", help="Where the session would work.")] = Path(),
) -> None:
    """Print what the rules decide about a command, and which rule. It runs nothing."""
    from moorage.ops.cli.commands.rules import test

    test(target, kind.value, command, cwd)


@group.command()
def backtest(
    target: Target,
    file: Annotated[
        Path | None, Argument(metavar="[FILE]", help="Rules to try in the place of yours.")
    ] = None,
) -> None:
    """Report what the rules would have done to the recorded approvals."""
    from moorage.ops.cli.commands.rules import backtest

    backtest(target, file)


@group.command()
def suggest(target: Target) -> None:
    """Print rules for what people have allowed again and again."""
    from moorage.ops.cli.commands.rules import suggest

    suggest(target)
