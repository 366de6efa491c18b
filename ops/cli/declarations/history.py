"""Bringing conversations in, handing them back, and replaying them."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from moorage.ops.cli.declarations import completion
from moorage.ops.cli.declarations.group import Group
from moorage.ops.cli.declarations.options import Session
from moorage.ops.cli.target import Target

group = Group()


@group.command("import")
def import_transcripts(
    target: Target,
    files: Annotated[
        list[str] | None,
        Argument(metavar="[FILE]...", help="Transcripts, or conversations' ids. None lists them."),
    ] = None,
    agent: Annotated[str | None, Option(metavar="A", help="Default: told from the file.")] = None,
    cwd: Annotated[
        Path | None, Option(metavar="DIR", help="Where it goes on. Default: where it was.")
    ] = None,
) -> int:
    """Bring in an agent's own conversations."""
    from moorage.ops.cli.commands.import_ import import_

    return import_(target, files or [], agent, cwd)


@group.command()
def handoff(target: Target, session: Session) -> None:
    """Release a session, and print the command that resumes it in the agent's own program."""
    from moorage.ops.cli.commands.handoff import hand_off

    hand_off(target, session)


@group.command(url=False)
def replay(
    target: Target,
    source: Annotated[
        str | None, Argument(metavar="SESSION|BUNDLE", autocompletion=completion.sessions)
    ] = None,
    since: Annotated[
        str | None, Option(metavar="SEQ|TIME", help="Such as 42, 14:05, '2h ago' or ISO 8601.")
    ] = None,
    until: Annotated[str | None, Option(metavar="SEQ|TIME", help="Up to and including.")] = None,
    turn: Annotated[str | None, Option(metavar="N", help="A number, an id, or last.")] = None,
    kind: Annotated[
        list[str] | None,
        Option(
            metavar="K",
            help="session, agent, message, turn, text, tool, approval, context, goal, landing, "
            "frame.",
        ),
    ] = None,
    everything: Annotated[bool, Option("--all", help="Bookkeeping too, and no text cut.")] = False,
    frames: Annotated[bool, Option("--frames", help="The agent's own frames too.")] = False,
    reviewers: Annotated[bool, Option("--reviewers", help="Its reviewers' events too.")] = False,
    threads: Annotated[bool, Option("--threads", help="Its descendants' events too.")] = False,
    state: Annotated[bool, Option("--state", help="The state and journal at --until.")] = False,
    why: Annotated[
        str | None,
        Option(metavar="SEQ|COMMIT", help="The causes of one event, or of a landed commit."),
    ] = None,
    verify: Annotated[bool, Option("--verify", help="Decide every input again.")] = False,
    strict: Annotated[bool, Option("--strict", help="With --verify: fail on drift too.")] = False,
    html: Annotated[Path | None, Option(metavar="FILE", help="Write one redacted page.")] = None,
) -> int:
    """Show who did what, when and why. It changes nothing.

    With --since TIME and no session, it shows all sessions together.
    """
    from moorage.ops.cli.commands.replay import ReplayRequest, replay

    request = ReplayRequest(
        since,
        until,
        turn,
        kind or [],
        everything,
        frames,
        state,
        why,
        verify,
        strict,
        html,
        reviewers,
        threads,
    )
    return replay(target, source, request)


@group.command(url=False)
def export(
    target: Target,
    session: Session,
    output: Annotated[Path, Option("--output", "-o", metavar="BUNDLE", help="The file to write.")],
) -> None:
    """Write a session to one redacted file for `replay`."""
    from moorage.ops.cli.commands.replay import export

    export(target, session, output)
