"""Acting on sessions."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from moorage.ops.cli.declarations.checks import fits
from moorage.ops.cli.declarations.group import Group
from moorage.ops.cli.declarations.options import (
    AllowHosts,
    Approvals,
    ConfineCheck,
    Sandbox,
    Session,
    Writable,
)
from moorage.ops.cli.target import Target

group = Group()


@group.command()
def rename(
    target: Target,
    session: Session,
    title: Annotated[str, Argument(metavar="TITLE", callback=fits("SetTitleParams.title"))],
) -> None:
    """Give a session a title."""
    from moorage.ops.cli.commands.rename import rename

    rename(target, session, title)


@group.command()
def review(target: Target, session: Session) -> int:
    """Have the agent review its changes.

    In a worktree or a clone, those are all since its start. Elsewhere, the uncommitted ones.
    """
    from moorage.ops.cli.commands.review import review

    return review(target, session)


@group.command()
def interrupt(
    target: Target,
    session: Session,
    descendants: Annotated[bool, Option("--descendants", help="Its threads' too.")] = False,
) -> None:
    """Stop the running turn, and pause the goal."""
    from moorage.ops.cli.commands.interrupt import interrupt

    interrupt(target, session, descendants=descendants)


@group.command()
def configure(
    target: Target,
    session: Session,
    cwd: Annotated[
        Path | None, Option(metavar="DIR", help="Go on in this directory. No files are moved.")
    ] = None,
    instructions: Annotated[str | None, Option(metavar="TEXT", help="Or - for stdin.")] = None,
    env: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="For its commands; repeatable.")
    ] = None,
    unset: Annotated[list[str] | None, Option(metavar="NAME", help="Take one out again.")] = None,
    inherit_env: Annotated[bool, Option("--inherit-env", help="Undo every --env.")] = False,
    model_provider: Annotated[
        str | None,
        Option(
            metavar="P",
            callback=fits("SettingsPatch.model_provider", or_empty=True),
            help="One of Codex's.",
        ),
    ] = None,
    approvals: Approvals | None = None,
    sandbox: Sandbox | None = None,
    network: Annotated[
        bool | None,
        Option("--network/--no-network", help="Give the sandbox the network, or no host at all."),
    ] = None,
    allow_hosts: AllowHosts = None,
    writable: Writable = None,
    no_writable: Annotated[bool, Option("--no-writable", help="Undo every --writable.")] = False,
    confine_check: ConfineCheck = None,
    model: Annotated[
        str | None, Option(metavar="M", callback=fits("SetOptionParams.value"))
    ] = None,
    effort: Annotated[
        str | None, Option(metavar="E", callback=fits("SetOptionParams.value"))
    ] = None,
    max_cost: Annotated[
        str | None, Option(metavar="USD", help="Its cap on spending, or its batch's; or none.")
    ] = None,
    plan: Annotated[
        bool | None, Option("--plan/--no-plan", help="Change nothing until you approve a plan.")
    ] = None,
) -> None:
    """Show or change a session's settings. A change may interrupt its turn."""
    from moorage.ops.cli.commands.configure import ConfigureRequest, configure
    from moorage.ops.cli.widening import Widening

    request = ConfigureRequest(
        instructions,
        env or [],
        unset or [],
        inherit_env,
        model_provider,
        approvals,
        sandbox,
        model,
        effort,
        Widening(bool(network), tuple(allow_hosts or ()), tuple(writable or ())),
        network is False,
        no_writable,
        confine_check,
        cwd,
        max_cost,
        plan,
    )
    configure(target, session, request)


@group.command()
def fork(
    target: Target,
    session: Session,
    title: Annotated[str | None, Option(metavar="T", callback=fits("SetTitleParams.title"))] = None,
    worktree: Annotated[
        bool, Option("--worktree", help="Give it its own copy of the files.")
    ] = False,
) -> None:
    """Copy a session's completed turns into a new one, and print its id."""
    from moorage.ops.cli.commands.fork import fork

    fork(target, session, title, worktree=worktree)


@group.command()
def delete(
    target: Target,
    session: Session,
    force: Annotated[bool, Option("--force", help="Discard its worktree's changes.")] = False,
) -> None:
    """Erase a session for good."""
    from moorage.ops.cli.commands.delete import delete

    delete(target, session, force=force)


@group.command(json=False)
def mcp(
    target: Target,
    agent: Annotated[str | None, Option(metavar="A", help="For new threads.")] = None,
    cwd: Annotated[Path, Option(metavar="DIR", help="Where they work.")] = Path(),
    approvals: Approvals | None = None,
    sandbox: Sandbox | None = None,
) -> None:
    """Serve the task tools over MCP, on stdin and stdout."""
    from moorage.ops.cli.commands.mcp import serve

    serve(target, cwd, agent, approvals, sandbox)


@group.command()
def compact(target: Target, session: Session) -> None:
    """Have the agent summarize its context."""
    from moorage.ops.cli.commands.context import reset

    reset(target, session, "compact")


@group.command()
def clear(target: Target, session: Session) -> None:
    """Give the agent an empty context. The journal stays."""
    from moorage.ops.cli.commands.context import reset

    reset(target, session, "clear")


@group.command()
def archive(target: Target, session: Session) -> None:
    """Close and hide a session, with its threads."""
    from moorage.ops.cli.commands.archive import archive

    archive(target, session)


@group.command()
def unarchive(target: Target, session: Session) -> None:
    """Bring an archived session back."""
    from moorage.ops.cli.commands.archive import unarchive

    unarchive(target, session)
