"""The options of the commands under `moorage goal`."""

from __future__ import annotations

from typing import Annotated

import typer
from typer import Argument

from moorage.ops.cli.declarations.options import Budget, Check, Data, Json, Session, Text, Url
from moorage.ops.cli.target import Target

goal = typer.Typer(
    help="Keep an agent working, turn after turn.", no_args_is_help=True, rich_markup_mode=None
)


@goal.command("set")
def set_goal(
    session: Session,
    text: Text,
    budget: Budget = None,
    check: Check = None,
    data: Data = None,
    url: Url = None,
    json: Json = False,
) -> None:
    """Give a session a goal, or change its objective."""
    from moorage.ops.cli.commands import goal as pursuing

    pursuing.set_goal(Target(data, url, json), session, text, budget, check)


@goal.command()
def resume(
    session: Session, budget: Budget = None, data: Data = None, url: Url = None, json: Json = False
) -> None:
    """Go on with a goal that has stopped."""
    from moorage.ops.cli.commands import goal as pursuing

    pursuing.resume(Target(data, url, json), session, budget)


@goal.command()
def budget(
    session: Session,
    tokens: Annotated[str, Argument(metavar="TOKENS", help="A number, or none.")],
    data: Data = None,
    url: Url = None,
    json: Json = False,
) -> None:
    """Change or remove the budget."""
    from moorage.ops.cli.commands import goal as pursuing

    pursuing.set_budget(Target(data, url, json), session, tokens)


def _add_command(name: str, summary: str) -> None:
    @goal.command(name, help=summary)
    def command(session: Session, data: Data = None, url: Url = None, json: Json = False) -> None:
        from moorage.ops.cli.commands import goal as pursuing

        pursuing.plain(Target(data, url, json), session, name)


_add_command("show", "Print the goal, its status and its cost.")
_add_command("pause", "Start no further turn. The running one goes on.")
_add_command("clear", "Remove the goal.")
