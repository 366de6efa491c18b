"""What goes with the console and with editors."""

from __future__ import annotations

from typing import Annotated

from typer import Argument, Option

from moorage.ops.cli.declarations import completion
from moorage.ops.cli.declarations.checks import between, level
from moorage.ops.cli.declarations.group import Group
from moorage.ops.cli.declarations.options import Approvals, Sandbox
from moorage.ops.cli.target import Target

group = Group()


@group.command("open")
def open_console(
    target: Target,
    session: Annotated[
        str | None, Argument(metavar="[SESSION]", autocompletion=completion.sessions)
    ] = None,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the link.")] = False,
    can: Annotated[
        str | None,
        Option(
            metavar="read|approve|run|admin",
            callback=level("open --can approve"),
            help="Give it the level of such a key. Default: all but handing out access.",
        ),
    ] = None,
) -> None:
    """Sign a browser in to the console, with a one-time link and its QR code."""
    from moorage.ops.cli.commands.browsers import open_console

    open_console(target, session, can, browser=not no_browser)


@group.command()
def browsers(
    target: Target,
    revoke: Annotated[
        list[str] | None, Option(metavar="ID", help="Sign that one out, or all.")
    ] = None,
) -> None:
    """List the browsers that are signed in."""
    from moorage.ops.cli.commands.browsers import browsers

    browsers(target, revoke or [])


@group.command()
def search(
    target: Target,
    words: Annotated[list[str], Argument(metavar="TEXT...", help='Words, or a "phrase".')],
    session: Annotated[
        str | None,
        Option(
            "--session", metavar="SESSION", help="Only there.", autocompletion=completion.sessions
        ),
    ] = None,
    limit: Annotated[int, Option(callback=between(1, 100_000), metavar="N")] = 40,
) -> None:
    """Search everything said, newest first."""
    from moorage.ops.cli.commands.search import search

    search(target, words, session, limit)


@group.command(url=False)
def notify(target: Target) -> int:
    """Send a test to each notification URL in config.toml."""
    from moorage.ops.cli.commands.notify import notify

    return notify(target)


@group.command(json=False)
def acp(
    target: Target,
    agent: Annotated[str | None, Option(metavar="A", help="For new sessions.")] = None,
    approvals: Approvals | None = None,
    sandbox: Sandbox | None = None,
) -> None:
    """Be an editor's agent over ACP, on stdin and stdout."""
    from moorage.ops.cli.commands.acp import serve

    serve(target, agent, approvals, sandbox)
