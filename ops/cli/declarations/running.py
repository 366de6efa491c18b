"""Starting work, and following it."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from moorage.ops.cli.declarations import completion
from moorage.ops.cli.declarations.checks import between, fits
from moorage.ops.cli.declarations.group import Group
from moorage.ops.cli.declarations.options import (
    AllowHosts,
    Approvals,
    Budget,
    Check,
    ConfineCheck,
    Images,
    Key,
    Sandbox,
    Session,
    Text,
    Timeout,
    Writable,
)
from moorage.ops.cli.target import Target

group = Group()


@group.command()
def run(
    target: Target,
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
        Sandbox | None, Option(help="Default: workspace-write, if the agent has one of its own.")
    ] = None,
    network: Annotated[bool, Option("--network", help="Give the sandbox the network.")] = False,
    allow_hosts: AllowHosts = None,
    writable: Writable = None,
    as_goal: Annotated[bool, Option("--goal", help="Keep it at TEXT, turn after turn.")] = False,
    budget: Budget = None,
    check: Check = None,
    confine_check: ConfineCheck = None,
    worktree: Annotated[
        bool, Option("--worktree", help="Give it a git worktree and branch.")
    ] = False,
    base: Annotated[
        str | None,
        Option(metavar="REF", callback=fits("CreateParams.base"), help="Start the worktree here."),
    ] = None,
    branch: Annotated[
        str | None,
        Option(metavar="NAME", callback=fits("CreateParams.branch"), help="Its new branch."),
    ] = None,
    setup: Annotated[
        str | None,
        Option(
            metavar="COMMAND",
            callback=fits("CreateParams.setup"),
            help="Run this before the agent starts. Default: that in moorage.toml.",
        ),
    ] = None,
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
) -> int:
    """Start a session, and watch the agent work."""
    from moorage.ops.cli.commands.run import RunRequest, run
    from moorage.ops.cli.widening import Widening

    request = RunRequest(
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
        worktree=worktree or bool(base or branch),
        base=base,
        branch=branch,
        setup=setup,
        repo=repo,
        ref=ref,
        on=tuple(on or ()),
        cpus=cpus,
        memory_mib=memory,
        widening=Widening(network, tuple(allow_hosts or ()), tuple(writable or ())),
        confine_check=confine_check,
    )
    return run(target, request)


@group.command()
def send(
    target: Target,
    session: Session,
    text: Text,
    images: Images = None,
    key: Key = None,
    queue: Annotated[bool, Option("--queue", help="Let the running turn end first.")] = False,
    wait: Annotated[bool, Option("--wait", help="Then wait for the answer.")] = False,
) -> int:
    """Start a turn, or steer the running one."""
    from moorage.ops.cli.commands.send import send

    return send(target, session, text, images or [], key, queue=queue, wait=wait)


@group.command()
def wait(
    target: Target,
    sessions: Annotated[
        list[str], Argument(metavar="SESSION...", autocompletion=completion.sessions)
    ],
    timeout: Timeout = None,
) -> int:
    """Wait until sessions are done, and print their answers.

    Exits 0 if they completed, 1 if one failed, 3 if one needs a person, and 124 on a timeout.
    """
    from moorage.ops.cli.commands.wait import wait

    return wait(target, sessions, timeout)


@group.command()
def attach(target: Target, session: Session) -> int:
    """Follow a session and type to it."""
    from moorage.ops.cli.commands.attach import attach

    return attach(target, session)
