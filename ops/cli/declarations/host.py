"""Running, checking and measuring the host."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from moorage.ops.cli.declarations.checks import between
from moorage.ops.cli.declarations.group import Group
from moorage.ops.cli.target import Target

group = Group()


@group.command(url=False)
def serve(
    target: Target,
    host: Annotated[str | None, Option(metavar="H", help="Default: 127.0.0.1.")] = None,
    port: Annotated[
        int | None,
        Option(callback=between(0, 65535), metavar="P", help="Default: 7433; 0 picks a free one."),
    ] = None,
    any_port_if_taken: Annotated[bool, Option("--any-port-if-taken", hidden=True)] = False,
    only_to_stop: Annotated[bool, Option("--only-to-stop", hidden=True)] = False,
) -> None:
    """Run the host in the foreground."""
    from moorage.ops.cli.commands.host import serve

    serve(target, host, port, any_port_if_taken=any_port_if_taken, only_to_stop=only_to_stop)


@group.command()
def stop(
    target: Target,
    keep_agents: Annotated[bool, Option("--keep-agents", help="Leave agents at work.")] = False,
) -> None:
    """Stop the host and its agents."""
    from moorage.ops.cli.commands.host import stop

    stop(target, keep_agents=keep_agents)


@group.command(url=False)
def restart(target: Target) -> None:
    """Start a new host in the background, with the same agents."""
    from moorage.ops.cli.commands.host import restart

    restart(target)


@group.command(url=False)
def doctor(target: Target) -> int:
    """Check the set-up, and say what to fix."""
    from moorage.ops.cli.commands.doctor import doctor

    return doctor(target)


@group.command(url=False)
def bench(
    target: Target,
    works: Annotated[list[str] | None, Argument(metavar="[WORK]...", help="Default: all.")] = None,
    openhands: Annotated[
        Path | None, Option(metavar="PROGRAM", help="Its agent-server, to run beside.")
    ] = None,
    sandbox_agent: Annotated[Path | None, Option(metavar="PROGRAM", help="Likewise.")] = None,
    opencode: Annotated[
        Path | None, Option(metavar="PROGRAM", help="To time its start in the sandbox.")
    ] = None,
    where: Annotated[
        Path | None,
        Option("--dir", metavar="DIR", help="On the disk to measure. Default: the user's cache."),
    ] = None,
    small: Annotated[bool, Option("--small", help="Only check for loss, in seconds.")] = False,
) -> int:
    """Measure a host of its own with a scripted agent. The data folder is not touched."""
    from moorage.ops.cli.commands.bench import run

    peers = {"openhands": openhands, "sandbox-agent": sandbox_agent}
    return run(works or [], peers, where, small, target.json, opencode)
