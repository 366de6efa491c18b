"""The commands under `moorage schedule` and `moorage webhook`."""

from __future__ import annotations

from typing import Annotated, Any

from typer import Argument, Option

from moorage.ops.cli.declarations.group import Group
from moorage.ops.cli.declarations.task_options import task_options
from moorage.ops.cli.target import Target

schedule = Group("schedule", "Start a task at set times.")
webhook = Group("webhook", "Start a task for each signed request, such as from GitHub.")

Name = Annotated[str, Argument(metavar="NAME")]
OneName = Annotated[
    str | None, Argument(metavar="[NAME]", help="Show this one, with its latest runs.")
]
Text = Annotated[str, Argument(metavar="TEXT", help="What each task is to do; - for stdin.")]


@schedule.command("add", shared=task_options)
def add_schedule(
    target: Target,
    given: dict[str, Any],
    name: Name,
    text: Text,
    cron: Annotated[
        str | None, Option(metavar="EXPR", help='Such as "30 3 * * 1-5", or @daily.')
    ] = None,
    at: Annotated[
        str | None,
        Option(metavar="TIME", help="Once, such as 23:00, 'tomorrow 9am' or 'in 2h'."),
    ] = None,
    tz: Annotated[
        str | None, Option(metavar="ZONE", help="Such as Europe/Berlin. Default: this machine's.")
    ] = None,
) -> None:
    """Add a schedule, and print its next three times."""
    from moorage.ops.cli.commands.triggers.schedule import add

    add(target, name, text, given, cron=cron, at=at, tz=tz)


@schedule.command("ls")
def list_schedules(target: Target, name: OneName = None) -> None:
    """List the schedules, and how each last ran."""
    from moorage.ops.cli.commands.triggers.schedule import ls

    ls(target, name)


@schedule.command()
def pause(target: Target, name: Name) -> None:
    """Let its times pass."""
    from moorage.ops.cli.commands.triggers.schedule import set_paused

    set_paused(target, name, paused=True)


@schedule.command()
def resume(target: Target, name: Name) -> None:
    """Go on with its next time."""
    from moorage.ops.cli.commands.triggers.schedule import set_paused

    set_paused(target, name, paused=False)


@schedule.command()
def run(target: Target, name: Name) -> None:
    """Start its task now, and print the session's id."""
    from moorage.ops.cli.commands.triggers.schedule import run

    run(target, name)


@schedule.command("rm")
def remove_schedule(target: Target, name: Name) -> None:
    """Remove a schedule. Its tasks stay."""
    from moorage.ops.cli.commands.triggers.schedule import remove

    remove(target, name)


@webhook.command("add", shared=task_options)
def add_webhook(
    target: Target,
    given: dict[str, Any],
    name: Name,
    text: Text,
    event: Annotated[
        list[str] | None, Option(metavar="E", help="Only this event, such as issues. Repeatable.")
    ] = None,
    action: Annotated[
        list[str] | None, Option(metavar="A", help="Only this action, such as labeled. Repeatable.")
    ] = None,
    label: Annotated[
        list[str] | None, Option(metavar="L", help="Only with this label. Repeatable.")
    ] = None,
    sender: Annotated[
        list[str] | None, Option(metavar="S", help="Only from this login. Repeatable.")
    ] = None,
) -> None:
    """Add a webhook, and print its URL and, this once, its secret."""
    from moorage.ops.cli.commands.triggers.webhook import add

    add(target, name, text, given, [each or [] for each in (event, action, label, sender)])


@webhook.command("ls")
def list_webhooks(target: Target, name: OneName = None) -> None:
    """List the webhooks, and how each last ran."""
    from moorage.ops.cli.commands.triggers.webhook import ls

    ls(target, name)


@webhook.command("rm")
def remove_webhook(target: Target, name: Name) -> None:
    """Remove a webhook, and void its secret. Its tasks stay."""
    from moorage.ops.cli.commands.triggers.webhook import remove

    remove(target, name)
