"""The options of the commands that go with the console and with editors."""

from __future__ import annotations

from typing import Annotated

import typer
from typer import Argument, Option

from moorage.ops.cli.declarations import completion
from moorage.ops.cli.declarations.checks import between
from moorage.ops.cli.declarations.options import Approvals, Data, Json, Sandbox, Url
from moorage.ops.cli.target import Target

console = typer.Typer(rich_markup_mode=None)


@console.command("open")
def open_console(
    session: Annotated[
        str | None, Argument(metavar="[SESSION]", autocompletion=completion.sessions)
    ] = None,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the link.")] = False,
    data: Data = None,
    url: Url = None,
    json: Json = False,
) -> None:
    """Sign a browser in to the console, with a one-time link and its QR code."""
    from moorage.ops.cli.commands import browsers as opening

    opening.open_console(Target(data, url, json), session, browser=not no_browser)


@console.command()
def browsers(
    revoke: Annotated[
        list[str] | None, Option(metavar="ID", help="Sign that one out, or all.")
    ] = None,
    data: Data = None,
    url: Url = None,
    json: Json = False,
) -> None:
    """List the browsers that are signed in."""
    from moorage.ops.cli.commands import browsers as opening

    opening.browsers(Target(data, url, json), revoke or [])


@console.command()
def search(
    words: Annotated[list[str], Argument(metavar="TEXT...", help='Words, or a "phrase".')],
    session: Annotated[
        str | None,
        Option(
            "--session", metavar="SESSION", help="Only there.", autocompletion=completion.sessions
        ),
    ] = None,
    limit: Annotated[int, Option(callback=between(1, 100_000), metavar="N")] = 40,
    data: Data = None,
    url: Url = None,
    json: Json = False,
) -> None:
    """Search everything said, newest first."""
    from moorage.ops.cli.commands import search as searching

    searching.search(Target(data, url, json), words, session, limit)


@console.command()
def notify(data: Data = None, json: Json = False) -> None:
    """Send a test to each notification URL in config.toml."""
    from moorage.ops.cli.commands.notify import notify

    raise typer.Exit(notify(Target(data, None, json)))


@console.command()
def acp(
    agent: Annotated[str | None, Option(metavar="A", help="For new sessions.")] = None,
    approvals: Approvals | None = None,
    sandbox: Sandbox | None = None,
    data: Data = None,
    url: Url = None,
) -> None:
    """Be an editor's agent over ACP, on stdin and stdout."""
    from moorage.ops.cli.commands import acp as acp_server

    acp_server.serve(Target(data, url, False), agent, approvals, sandbox)
