"""Starting work, and following it."""

from __future__ import annotations

from typing import Annotated, Any

from typer import Argument, Option

from moorage.ops.cli.declarations import completion
from moorage.ops.cli.declarations.checks import fits
from moorage.ops.cli.declarations.group import Group
from moorage.ops.cli.declarations.options import (
    Images,
    Key,
    Session,
    Text,
    Timeout,
)
from moorage.ops.cli.declarations.task_options import task_options
from moorage.ops.cli.target import Target

group = Group()

Plan = Annotated[bool, Option("--plan", help="Change nothing until you approve the agent's plan.")]


@group.command(shared=task_options)
def run(
    target: Target,
    given: dict[str, Any],
    text: Text,
    title: Annotated[str | None, Option(metavar="T", callback=fits("SetTitleParams.title"))] = None,
    key: Key = None,
    detach: Annotated[bool, Option("--detach", help="Print the session's id and return.")] = False,
    plan: Plan = False,
) -> int:
    """Start a session, and watch the agent work."""
    from moorage.ops.cli.commands.run import RunRequest, run
    from moorage.ops.cli.profiles import options_of

    return run(target, RunRequest(text, options_of(target, given, text), title, key, detach, plan))


@group.command()
def send(
    target: Target,
    session: Session,
    text: Text,
    images: Images = None,
    key: Key = None,
    queue: Annotated[bool, Option("--queue", help="Let the running turn end first.")] = False,
    wait: Annotated[bool, Option("--wait", help="Then wait for the answer.")] = False,
) -> int:
    """Start a turn, or steer the running one."""
    from moorage.ops.cli.commands.send import send

    return send(target, session, text, images or [], key, queue=queue, wait=wait)


@group.command()
def wait(
    target: Target,
    sessions: Annotated[
        list[str], Argument(metavar="SESSION...", autocompletion=completion.sessions)
    ],
    timeout: Timeout = None,
) -> int:
    """Wait until sessions are done, and print their answers.

    Exits 0 if they completed, 1 if one failed, 3 if one needs a person, and 124 on a timeout.
    """
    from moorage.ops.cli.commands.wait import wait

    return wait(target, sessions, timeout)


@group.command()
def attach(
    target: Target,
    session: Annotated[
        str | None,
        Argument(
            metavar="[SESSION]",
            help="Default: this folder's newest.",
            autocompletion=completion.sessions,
        ),
    ] = None,
) -> int:
    """Follow a session and type to it."""
    from moorage.ops.cli.commands.attach import attach

    return attach(target, session)
