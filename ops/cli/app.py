"""The commands and their options. Each imports its work when it runs, so that help is quick."""

from __future__ import annotations

import atexit
import gc
import io
import os
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from moorage.ops.cli.declarations import completion
from moorage.ops.cli.declarations.checks import between, fits
from moorage.ops.cli.declarations.console import console
from moorage.ops.cli.declarations.goal import goal
from moorage.ops.cli.declarations.guardian import guardian
from moorage.ops.cli.declarations.options import (
    Approvals,
    Budget,
    Check,
    Data,
    Folder,
    Images,
    Json,
    Key,
    PromptId,
    Sandbox,
    Session,
    Text,
    Timeout,
    Url,
)
from moorage.ops.cli.target import Target

OBJECTS_PER_COLLECTION = 100_000

app = typer.Typer(
    help="Moorage runs coding agents, and loses nothing that it has acknowledged.",
    epilog='To see it work with no account: moorage run --agent demo "hello"',
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
store = typer.Typer(help="Care for the log.", no_args_is_help=True, rich_markup_mode=None)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"moorage {version('moorage')}")
        raise typer.Exit


@app.callback()
def _before(
    data: Data = None,
    version: Annotated[
        bool, Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    if data:
        os.environ["MOORAGE_DATA"] = str(data)


@app.command()
def run(
    text: Text,
    agent: Annotated[
        str | None,
        Option(
            metavar="A",
            help="codex, claude, opencode, one in config.toml, or demo.",
            autocompletion=completion.agents,
        ),
    ] = None,
    cwd: Annotated[
        Path | None, Option(metavar="DIR", help="Where the agent works. Default: here.")
    ] = None,
    model: Annotated[
        str | None, Option(metavar="M", callback=fits("SetOptionParams.value"))
    ] = None,
    effort: Annotated[
        str | None,
        Option(
            metavar="E", callback=fits("SetOptionParams.value"), help="How hard the model thinks."
        ),
    ] = None,
    title: Annotated[str | None, Option(metavar="T", callback=fits("SetTitleParams.title"))] = None,
    images: Images = None,
    key: Key = None,
    timeout: Timeout = None,
    approvals: Annotated[
        Approvals | None,
        Option(help="Default: ask. guardian has a model decide. With never, only a sandbox holds."),
    ] = None,
    sandbox: Annotated[
        Sandbox | None, Option(help="Default: workspace-write, if it has one.")
    ] = None,
    as_goal: Annotated[bool, Option("--goal", help="Keep it at TEXT, turn after turn.")] = False,
    budget: Budget = None,
    check: Check = None,
    worktree: Annotated[
        bool, Option("--worktree", help="Give it a git worktree and branch.")
    ] = False,
    repo: Annotated[str | None, Option(metavar="URL", help="Work in a new clone of this.")] = None,
    ref: Annotated[
        str | None, Option(metavar="R", help="The clone's branch, tag or commit.")
    ] = None,
    on: Annotated[
        list[str] | None,
        Option(metavar="LABEL", help="A node's name, LABEL or LABEL=VALUE; or local. Repeatable."),
    ] = None,
    cpus: Annotated[
        float | None,
        Option(
            metavar="N",
            callback=between(0.01, 4096),
            help="To reserve on its node.",
        ),
    ] = None,
    memory: Annotated[
        int | None,
        Option(metavar="MIB", callback=between(1, 2**26), help="To reserve on its node."),
    ] = None,
    detach: Annotated[bool, Option("--detach", help="Print the session's id and return.")] = False,
    wait_for_person: Annotated[
        bool, Option("--wait-for-person", help="With no terminal, let approvals wait.")
    ] = False,
    data: Data = None,
    url: Url = None,
    json: Json = False,
) -> None:
    """Start a session, and watch the agent work."""
    from moorage.ops.cli.commands import run as running

    request = running.RunRequest(
        text=text,
        images=images or [],
        agent=agent,
        cwd=cwd,
        model=model,
        effort=effort,
        title=title,
        key=key,
        timeout_s=timeout,
        approvals=approvals,
        sandbox=sandbox,
        detach=detach,
        wait_for_person=wait_for_person,
        goal=as_goal or bool(budget or check),
        budget=budget,
        check=check,
        worktree=worktree,
        repo=repo,
        ref=ref,
        on=tuple(on or ()),
        cpus=cpus,
        memory_mib=memory,
    )
    raise typer.Exit(running.run(Target(data, url, json), request))


@app.command()
def send(
    session: Session,
    text: Text,
    images: Images = None,
    key: Key = None,
    queue: Annotated[bool, Option("--queue", help="Let the running turn end first.")] = False,
    wait: Annotated[bool, Option("--wait", help="Then wait for the answer.")] = False,
    data: Data = None,
    url: Url = None,
    json: Json = False,
) -> None:
    """Start a turn, or steer the running one."""
    from moorage.ops.cli.commands.send import send

    raise typer.Exit(
        send(Target(data, url, json), session, text, images or [], key, queue=queue, wait=wait)
    )


@app.command()
def wait(
    sessions: Annotated[
        list[str], Argument(metavar="SESSION...", autocompletion=completion.sessions)
    ],
    timeout: Timeout = None,
    data: Data = None,
    url: Url = None,
    json: Json = False,
) -> None:
    """Wait until sessions are done, and print their answers.

    Exits 0 if they completed, 1 if one failed, 3 if one needs a person, and 124 on a timeout.
    """
    from moorage.ops.cli.commands import wait as waiting

    raise typer.Exit(waiting.wait(Target(data, url, json), sessions, timeout))


@app.command()
def attach(session: Session, data: Data = None, url: Url = None, json: Json = False) -> None:
    """Follow a session and type to it."""
    from moorage.ops.cli.commands.attach import attach

    raise typer.Exit(attach(Target(data, url, json), session))


@app.command()
def ls(
    archived: Annotated[bool, Option("--archived", help="List the archived ones.")] = False,
    reviewers: Annotated[bool, Option("--reviewers", help="List the Guardian's.")] = False,
    everything: Annotated[bool, Option("--all", help="Not only the newest 100.")] = False,
    data: Data = None,
    url: Url = None,
    json: Json = False,
) -> None:
    """List sessions."""
    from moorage.ops.cli.commands import ls as listing

    listing.sessions(
        Target(data, url, json), archived=archived, reviewers=reviewers, everything=everything
    )


@app.command()
def show(session: Session, data: Data = None, url: Url = None, json: Json = False) -> None:
    """Print a session's journal."""
    from moorage.ops.cli.commands.show import journal

    journal(Target(data, url, json), session)


@app.command()
def output(
    session: Session,
    item: Annotated[
        int,
        Argument(metavar="ITEM", callback=between(1, 2**53), help="The number that `show` gives."),
    ],
    data: Data = None,
    url: Url = None,
    json: Json = False,
) -> None:
    """Print all of a command's output."""
    from moorage.ops.cli.commands.output import whole_output

    whole_output(Target(data, url, json), session, item)


@app.command()
def approvals(data: Data = None, url: Url = None, json: Json = False) -> None:
    """List what waits for a person."""
    from moorage.ops.cli.commands.approvals import approvals

    approvals(Target(data, url, json))


@app.command()
def nodes(data: Data = None, url: Url = None, json: Json = False) -> None:
    """List the cluster's nodes, with their agents."""
    from moorage.ops.cli.commands import nodes

    nodes.nodes(Target(data, url, json))


@app.command()
def approve(
    prompt_id: PromptId,
    always: Annotated[bool, Option("--always", help="Also the next time in this session.")] = False,
    data: Data = None,
    url: Url = None,
    json: Json = False,
) -> None:
    """Allow an action, or override the Guardian's denial of one."""
    from moorage.ops.cli.commands.approvals import decide

    decide(Target(data, url, json), prompt_id, "acceptForSession" if always else "accept")


@app.command()
def deny(
    prompt_id: PromptId,
    reason: Annotated[str | None, Option(metavar="TEXT", help="Tell the agent why.")] = None,
    data: Data = None,
    url: Url = None,
    json: Json = False,
) -> None:
    """Deny an action."""
    from moorage.ops.cli.commands.approvals import decide

    decide(Target(data, url, json), prompt_id, "decline", reason)


@app.command()
def answer(
    prompt_id: PromptId, text: Text, data: Data = None, url: Url = None, json: Json = False
) -> None:
    """Answer a question, in words or by an option's number."""
    from moorage.ops.cli.commands.approvals import answer

    answer(Target(data, url, json), prompt_id, text)


@app.command()
def rename(
    session: Session,
    title: Annotated[str, Argument(metavar="TITLE", callback=fits("SetTitleParams.title"))],
    data: Data = None,
    url: Url = None,
    json: Json = False,
) -> None:
    """Give a session a title."""
    from moorage.ops.cli.commands.rename import rename

    rename(Target(data, url, json), session, title)


@app.command()
def review(session: Session, data: Data = None, url: Url = None, json: Json = False) -> None:
    """Have the agent review the uncommitted changes."""
    from moorage.ops.cli.commands.review import review_code

    raise typer.Exit(review_code(Target(data, url, json), session))


@app.command()
def interrupt(
    session: Session,
    descendants: Annotated[bool, Option("--descendants", help="Its threads' too.")] = False,
    data: Data = None,
    url: Url = None,
    json: Json = False,
) -> None:
    """Stop the running turn, and pause the goal."""
    from moorage.ops.cli.commands.interrupt import interrupt

    interrupt(Target(data, url, json), session, descendants=descendants)


@app.command()
def configure(
    session: Session,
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
    model: Annotated[
        str | None, Option(metavar="M", callback=fits("SetOptionParams.value"))
    ] = None,
    effort: Annotated[
        str | None, Option(metavar="E", callback=fits("SetOptionParams.value"))
    ] = None,
    data: Data = None,
    url: Url = None,
    json: Json = False,
) -> None:
    """Show or change a session's settings. A change may interrupt its turn."""
    from moorage.ops.cli.commands import configure as configuring

    request = configuring.ConfigureRequest(
        instructions,
        env or [],
        unset or [],
        inherit_env,
        model_provider,
        approvals,
        sandbox,
        model,
        effort,
    )
    configuring.configure(Target(data, url, json), session, request)


@app.command()
def fork(
    session: Session,
    title: Annotated[str | None, Option(metavar="T", callback=fits("SetTitleParams.title"))] = None,
    data: Data = None,
    url: Url = None,
    json: Json = False,
) -> None:
    """Copy a session's completed turns into a new one, and print its id."""
    from moorage.ops.cli.commands.fork import fork

    fork(Target(data, url, json), session, title)


@app.command()
def diff(session: Session, data: Data = None, url: Url = None, json: Json = False) -> None:
    """Show what a session has changed."""
    from moorage.ops.cli.commands.diff import diff

    diff(Target(data, url, json), session)


@app.command()
def delete(
    session: Session,
    force: Annotated[bool, Option("--force", help="Discard its worktree's changes.")] = False,
    data: Data = None,
    url: Url = None,
    json: Json = False,
) -> None:
    """Erase a session for good."""
    from moorage.ops.cli.commands.delete import delete

    delete(Target(data, url, json), session, force=force)


@app.command()
def mcp(
    agent: Annotated[str | None, Option(metavar="A", help="For new threads.")] = None,
    cwd: Annotated[Path, Option(metavar="DIR", help="Where they work.")] = Path(),
    approvals: Approvals | None = None,
    sandbox: Sandbox | None = None,
    data: Data = None,
    url: Url = None,
) -> None:
    """Serve the task tools over MCP, on stdin and stdout."""
    from moorage.ops.cli.commands import mcp as mcp_server

    mcp_server.serve(Target(data, url, False), cwd, agent, approvals, sandbox)


def _add_session_command(name: str, summary: str) -> None:
    @app.command(name, help=summary)
    def command(session: Session, data: Data = None, url: Url = None, json: Json = False) -> None:
        from moorage.ops.cli.commands.archive import on_session

        on_session(Target(data, url, json), session, name)


_add_session_command("compact", "Have the agent summarize its context.")
_add_session_command("clear", "Give the agent an empty context. The journal stays.")
_add_session_command("archive", "Close a session and hide it.")
_add_session_command("unarchive", "Bring an archived session back.")


@app.command("import")
def import_transcripts(
    files: Annotated[
        list[str] | None,
        Argument(metavar="[FILE]...", help="Transcripts, or conversations' ids. None lists them."),
    ] = None,
    agent: Annotated[str | None, Option(metavar="A", help="Default: told from the file.")] = None,
    cwd: Annotated[
        Path | None, Option(metavar="DIR", help="Where it goes on. Default: where it was.")
    ] = None,
    data: Data = None,
    url: Url = None,
    json: Json = False,
) -> None:
    """Bring in an agent's own conversations."""
    from moorage.ops.cli.commands import import_

    raise typer.Exit(import_.run(Target(data, url, json), files or [], agent, cwd))


@app.command()
def handoff(session: Session, data: Data = None, url: Url = None, json: Json = False) -> None:
    """Release a session, and print the command that resumes it in the agent's own program."""
    from moorage.ops.cli.commands.handoff import hand_off

    hand_off(Target(data, url, json), session)


@app.command()
def replay(
    source: Annotated[str, Argument(metavar="SESSION|BUNDLE", autocompletion=completion.sessions)],
    since: Annotated[
        str | None, Option(metavar="SEQ|TIME", help="Such as 42, 14:05, '2h ago' or ISO 8601.")
    ] = None,
    until: Annotated[str | None, Option(metavar="SEQ|TIME", help="Up to and including.")] = None,
    turn: Annotated[str | None, Option(metavar="N", help="A number, an id, or last.")] = None,
    kind: Annotated[
        list[str] | None,
        Option(
            metavar="K",
            help="session, agent, message, turn, text, tool, approval, context, goal, frame.",
        ),
    ] = None,
    everything: Annotated[bool, Option("--all", help="Bookkeeping too, and no text cut.")] = False,
    frames: Annotated[bool, Option("--frames", help="The agent's own frames too.")] = False,
    reviewers: Annotated[bool, Option("--reviewers", help="Its reviewers' events too.")] = False,
    threads: Annotated[bool, Option("--threads", help="Its descendants' events too.")] = False,
    state: Annotated[bool, Option("--state", help="The state and journal at --until.")] = False,
    why: Annotated[str | None, Option(metavar="SEQ", help="The causes of one event.")] = None,
    verify: Annotated[bool, Option("--verify", help="Decide every input again.")] = False,
    strict: Annotated[bool, Option("--strict", help="With --verify: fail on drift too.")] = False,
    html: Annotated[Path | None, Option(metavar="FILE", help="Write one redacted page.")] = None,
    data: Data = None,
    json: Json = False,
) -> None:
    """Show who did what, when and why. It changes nothing."""
    from moorage.ops.cli.commands import replay as replaying

    request = replaying.ReplayRequest(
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
    raise typer.Exit(replaying.replay(Target(data, None, json), source, request))


@app.command()
def export(
    session: Session,
    output: Annotated[Path, Option("--output", "-o", metavar="BUNDLE", help="The file to write.")],
    data: Data = None,
    json: Json = False,
) -> None:
    """Write a session to one redacted file for `replay`."""
    from moorage.ops.cli.commands import replay as replaying

    replaying.export(Target(data, None, json), session, output)


@app.command()
def serve(
    host: Annotated[str | None, Option(metavar="H", help="Default: 127.0.0.1.")] = None,
    port: Annotated[
        int | None,
        Option(callback=between(0, 65535), metavar="P", help="Default: 7433; 0 picks a free one."),
    ] = None,
    any_port_if_taken: Annotated[bool, Option("--any-port-if-taken", hidden=True)] = False,
    only_to_stop: Annotated[bool, Option("--only-to-stop", hidden=True)] = False,
    data: Data = None,
    json: Json = False,
) -> None:
    """Run the host in the foreground."""
    from moorage.ops.cli.commands import host as hosting

    target = Target(data, None, json)
    hosting.serve(
        target, host, port, any_port_if_taken=any_port_if_taken, only_to_stop=only_to_stop
    )


@app.command()
def stop(
    keep_agents: Annotated[bool, Option("--keep-agents", help="Leave agents at work.")] = False,
    data: Data = None,
    url: Url = None,
    json: Json = False,
) -> None:
    """Stop the host and its agents."""
    from moorage.ops.cli.commands import host as hosting

    hosting.stop(Target(data, url, json), keep_agents=keep_agents)


@app.command()
def restart(data: Data = None, json: Json = False) -> None:
    """Start a new host in the background, with the same agents."""
    from moorage.ops.cli.commands import host as hosting

    hosting.restart(Target(data, None, json))


@app.command()
def doctor(data: Data = None, json: Json = False) -> None:
    """Check the set-up, and say what to fix."""
    from moorage.ops.cli.commands import doctor as checkup

    raise typer.Exit(checkup.doctor(Target(data, None, json)))


app.add_typer(console)
app.add_typer(goal, name="goal")
app.add_typer(guardian, name="guardian")
app.add_typer(store, name="store")


@app.command()
def bench(
    works: Annotated[list[str] | None, Argument(metavar="[WORK]...", help="Default: all.")] = None,
    openhands: Annotated[
        Path | None, Option(metavar="PROGRAM", help="Its agent-server, to run beside.")
    ] = None,
    sandbox_agent: Annotated[Path | None, Option(metavar="PROGRAM", help="Likewise.")] = None,
    where: Annotated[
        Path | None,
        Option("--dir", metavar="DIR", help="On the disk to measure. Default: the user's cache."),
    ] = None,
    small: Annotated[bool, Option("--small", help="Only check for loss, in seconds.")] = False,
    data: Data = None,
    json: Json = False,
) -> None:
    """Measure a host of its own with a scripted agent. The data folder is not touched."""
    from moorage.ops.cli.commands import bench as benching

    peers = {"openhands": openhands, "sandbox-agent": sandbox_agent}
    raise typer.Exit(benching.run(works or [], peers, where, small, json))


@store.command()
def check(data: Data = None, json: Json = False) -> None:
    """Look for damage."""
    from moorage.ops.cli.commands import store as caring

    raise typer.Exit(caring.check(Target(data, None, json)))


@store.command()
def rebuild(data: Data = None, json: Json = False) -> None:
    """Make every view anew from the log."""
    from moorage.ops.cli.commands import store as caring

    raise typer.Exit(caring.rebuild(Target(data, None, json)))


@store.command("compact")
def compact_store(data: Data = None, json: Json = False) -> None:
    """Wipe what was deleted, and give its space back."""
    from moorage.ops.cli.commands import store as caring

    caring.compact(Target(data, None, json))


@store.command()
def backup(folder: Folder, data: Data = None, json: Json = False) -> None:
    """Copy the store into a new folder. The host may be running."""
    from moorage.ops.cli.commands import store as caring

    caring.backup(Target(data, None, json), folder)


@store.command()
def restore(folder: Folder, data: Data = None, json: Json = False) -> None:
    """Replace the store with a backup."""
    from moorage.ops.cli.commands import store as caring

    caring.restore(Target(data, None, json), folder)


def main() -> None:
    # Imports and events make many objects and few cycles, so looking for those is mostly waste.
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)
    from moorage.ops.errors import MoorageError, UsageError
    from moorage.storage.errors import StoreError

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for a locale that lacks a character
    try:
        app(prog_name="moorage")
    except (MoorageError, StoreError, OSError) as error:
        from moorage.ops.cli.display.plain import tell

        said = str(error)
        if isinstance(error, OSError) and error.strerror:
            said = (
                f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
            )
        tell(f"moorage: {said}")
        sys.exit(2 if isinstance(error, UsageError) else 1)
