"""The queue, and backlogs of tasks."""

from __future__ import annotations

from enum import StrEnum
from typing import Annotated, Any

from typer import Argument, Option

from moorage.ops.cli.declarations import completion
from moorage.ops.cli.declarations.checks import between
from moorage.ops.cli.declarations.group import Group
from moorage.ops.cli.declarations.task_options import task_options
from moorage.ops.cli.target import Target

group = Group()

Sessions = Annotated[list[str], Argument(metavar="SESSION...", autocompletion=completion.sessions)]


class Action(StrEnum):
    PAUSE = "pause"
    RESUME = "resume"


@group.command(shared=task_options)
def batch(
    target: Target,
    given: dict[str, Any],
    file: Annotated[
        str,
        Argument(metavar="FILE", help="A list in Markdown, TOML, or JSON from gh; - for stdin."),
    ],
    parallel: Annotated[
        int | None,
        Option(
            metavar="N",
            callback=between(1, 10_000),
            help="How many work at once. Default: max_running_sessions, or 4.",
        ),
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only list the tasks.")] = False,
    again: Annotated[bool, Option("--again", help="Run its finished tasks anew.")] = False,
    _detach: Annotated[bool, Option("--detach", hidden=True)] = True,  # as it always does
) -> None:
    """Queue a backlog: one session for each task, each in a worktree."""
    from moorage.ops.cli.commands.batch import batch
    from moorage.ops.cli.profiles import options_of

    batch(target, file, options_of(target, given, file), parallel, again=again, dry_run=dry_run)


@group.command()
def queue(
    target: Target,
    action: Annotated[
        Action | None, Argument(metavar="[pause|resume]", help="Hold all new starts, or go on.")
    ] = None,
    everything: Annotated[bool, Option("--all", help="Not only the first 100.")] = False,
) -> None:
    """List what waits, in order, and for what."""
    from moorage.ops.cli.commands.queue import list_queue, set_paused

    if action:
        set_paused(target, paused=action is Action.PAUSE)
    else:
        list_queue(target, everything=everything)


@group.command()
def cancel(target: Target, sessions: Sessions) -> int:
    """Take tasks out of the queue, or stop their work."""
    from moorage.ops.cli.commands.queue import cancel

    return cancel(target, sessions)


@group.command()
def retry(target: Target, sessions: Sessions) -> int:
    """Put tasks that failed or were cancelled back in the queue."""
    from moorage.ops.cli.commands.queue import retry

    return retry(target, sessions)
