"""Answering what waits for a person."""

from __future__ import annotations

from typing import Annotated

from typer import Option

from moorage.ops.cli.declarations.group import Group
from moorage.ops.cli.declarations.options import PromptId, Text
from moorage.ops.cli.target import Target

group = Group()


@group.command()
def approve(
    target: Target,
    prompt_id: PromptId,
    always: Annotated[bool, Option("--always", help="Also the next time in this session.")] = False,
    project: Annotated[
        bool, Option("--project", help="Always in this project: show a rule for it, and add that.")
    ] = False,
) -> None:
    """Allow an action, or override the Guardian's denial of one."""
    from moorage.ops.cli.commands.approvals import allow_in_project, decide

    if project:
        allow_in_project(target, prompt_id)
    else:
        decide(target, prompt_id, "acceptForSession" if always else "accept")


@group.command()
def deny(
    target: Target,
    prompt_id: PromptId,
    reason: Annotated[str | None, Option(metavar="TEXT", help="Tell the agent why.")] = None,
) -> None:
    """Deny an action."""
    from moorage.ops.cli.commands.approvals import decide

    decide(target, prompt_id, "decline", reason)


@group.command()
def answer(target: Target, prompt_id: PromptId, text: Text) -> None:
    """Answer a question, in words or by an option's number."""
    from moorage.ops.cli.commands.approvals import answer

    answer(target, prompt_id, text)
