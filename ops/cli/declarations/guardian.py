"""The commands under `moorage guardian`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from moorage.ops.cli.declarations.checks import between
from moorage.ops.cli.declarations.group import Group
from moorage.ops.cli.target import Target

group = Group("guardian", "Read and try the reviewer of approvals.")

Agent = Annotated[
    str | None,
    Option(metavar="A", help="The agent that asks. It also reviews, unless [guardian] names one."),
]


@group.command()
def policy(target: Target) -> None:
    """Print the policy, with your own rules."""
    from moorage.ops.cli.commands.guardian.policy import policy

    policy(target)


@group.command()
def check(
    target: Target,
    command: Annotated[str, Argument(metavar="COMMAND", help="In quotes, or - for stdin.")],
    task: Annotated[str | None, Option(metavar="TEXT", help="What the user asked for.")] = None,
    agent: Agent = None,
    cwd: Annotated[Path, Option(metavar="DIR", help="Where it would run.")] = Path(),
) -> int:
    """Ask for a verdict on a command. It runs nothing, and exits 0 only on allow."""
    from moorage.ops.cli.commands.guardian.check import check

    return check(target, command, task, agent, cwd)


@group.command()
def backtest(
    target: Target,
    file: Annotated[
        Path | None, Argument(metavar="[FILE]", help="Labelled cases, as JSON Lines.")
    ] = None,
    session: Annotated[
        str | None, Option("--session", metavar="SESSION", help="Only this one's approvals.")
    ] = None,
    limit: Annotated[
        int | None,
        Option(
            callback=between(1), metavar="N", help="Default: the newest 100, or the whole file."
        ),
    ] = None,
    jobs: Annotated[int, Option(callback=between(1, 8), metavar="N", help="Reviews at once.")] = 2,
    strict: Annotated[bool, Option("--strict", help="Exit 1 on any disagreement.")] = False,
    agent: Agent = None,
    cwd: Annotated[Path | None, Option(metavar="DIR", help="Where the cases would run.")] = None,
) -> int:
    """Review past approvals again, or a file of cases, and report the disagreements.

    It runs nothing, but each review spends the reviewer's tokens.
    """
    from moorage.ops.cli.commands.guardian.backtest import BacktestRequest, backtest

    request = BacktestRequest(file, session, limit, jobs, agent, cwd, strict)
    return backtest(target, request)
