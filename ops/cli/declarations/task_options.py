"""The options that `run` and `batch` share."""

from __future__ import annotations

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from moorage.ops.cli.declarations import completion
from moorage.ops.cli.declarations.checks import between, fits
from moorage.ops.cli.declarations.options import (
    AllowHosts,
    Approvals,
    Budget,
    Check,
    ConfineCheck,
    Images,
    Sandbox,
    Timeout,
    Writable,
)


class Land(StrEnum):
    MERGE = "merge"
    PR = "pr"


def task_options(
    profile: Annotated[
        str | None,
        Option(metavar="NAME", help="The options of [profiles.NAME] in config.toml. Flags win."),
    ] = None,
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
    instructions: Annotated[
        str | None, Option(metavar="TEXT", help="Standing instructions, or - for stdin.")
    ] = None,
    env: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=VALUE", help="Its commands get only these, PATH and HOME. Repeatable."
        ),
    ] = None,
    output_schema: Annotated[
        Path | None, Option(metavar="FILE", help="The answer is JSON that fits this JSON Schema.")
    ] = None,
    image: Images = None,
    timeout: Timeout = None,
    approvals: Annotated[
        Approvals | None,
        Option(
            help="guardian has a model decide. With never, only a sandbox holds. "
            "Default: ask, or in a batch guardian."
        ),
    ] = None,
    sandbox: Annotated[
        Sandbox | None, Option(help="Default: workspace-write, if the agent has one of its own.")
    ] = None,
    network: Annotated[bool, Option("--network", help="Give the sandbox the network.")] = False,
    allow_host: AllowHosts = None,
    writable: Writable = None,
    goal: Annotated[bool, Option("--goal", help="Keep it at TEXT, turn after turn.")] = False,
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
    after: Annotated[
        list[str] | None,
        Option(
            metavar="SESSION",
            help="Start once this is done, from its work. Repeatable.",
            autocompletion=completion.sessions,
        ),
    ] = None,
    priority: Annotated[
        int | None,
        Option(
            metavar="N",
            callback=between(-(10**6), 10**6),
            help="The higher starts first. Default: 0.",
        ),
    ] = None,
    land: Annotated[
        Land | None, Option(help="Once its goal is complete, merge it or open a pull request.")
    ] = None,
    into: Annotated[
        str | None,
        Option(
            metavar="BRANCH",
            callback=fits("CreateParams.base"),
            help="Where it lands. Default: the branch that it starts from.",
        ),
    ] = None,
    squash: Annotated[bool, Option("--squash", help="Land it as one commit.")] = False,
    wait_for_person: Annotated[
        bool, Option("--wait-for-person", help="With no terminal, let approvals wait.")
    ] = False,
    max_cost: Annotated[
        str | None,
        Option(
            metavar="USD",
            help="Stop at this cost, threads and reviewers included. In a batch, of all its tasks.",
        ),
    ] = None,
    fallback: Annotated[
        list[str] | None,
        Option(
            metavar="AGENT[:MODEL]",
            help="Who goes on when the agent is out of quota, or its model is down. Repeatable.",
            autocompletion=completion.agents,
        ),
    ] = None,
) -> dict[str, Any]:
    """Those that were given, under the names that a backlog in TOML has for them."""
    given = {name: value for name, value in locals().items() if value is not None and value != []}
    return {
        name: value
        for name, value in given.items()
        if value is not False or name == "confine_check"
    }
