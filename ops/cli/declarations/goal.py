"""The commands under `moorage goal`."""

from __future__ import annotations

from typing import Annotated

from typer import Argument

from moorage.ops.cli.declarations.group import Group
from moorage.ops.cli.declarations.options import Budget, Check, Session, Text
from moorage.ops.cli.target import Target

group = Group("goal", "Keep an agent working, turn after turn.")


@group.command("set")
def set_goal(
    target: Target, session: Session, text: Text, budget: Budget = None, check: Check = None
) -> None:
    """Give a session a goal, or change its objective."""
    from moorage.ops.cli.commands.goal import set_goal

    set_goal(target, session, text, budget, check)


@group.command()
def resume(target: Target, session: Session, budget: Budget = None) -> None:
    """Go on with a goal that has stopped."""
    from moorage.ops.cli.commands.goal import resume

    resume(target, session, budget)


@group.command()
def budget(
    target: Target,
    session: Session,
    tokens: Annotated[str, Argument(metavar="TOKENS", help="A number, or none.")],
) -> None:
    """Change or remove the budget."""
    from moorage.ops.cli.commands.goal import set_budget

    set_budget(target, session, tokens)


@group.command()
def show(target: Target, session: Session) -> None:
    """Print the goal, its status and its cost."""
    from moorage.ops.cli.commands.goal import show

    show(target, session)


@group.command()
def pause(target: Target, session: Session) -> None:
    """Start no further turn. The running one goes on."""
    from moorage.ops.cli.commands.goal import pause

    pause(target, session)


@group.command()
def clear(target: Target, session: Session) -> None:
    """Remove the goal."""
    from moorage.ops.cli.commands.goal import clear

    clear(target, session)
