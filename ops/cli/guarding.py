"""`moorage guardian policy` and `moorage guardian check`."""

from __future__ import annotations

import sys
from pathlib import Path

import msgspec

from moorage.actors.errors import LaunchError
from moorage.actors.guardian import policy as grounds
from moorage.ops import config
from moorage.ops.cli import cases, hosting, render
from moorage.ops.cli.asking_host import settings_in_force
from moorage.ops.cli.finding import connect, launch_env, read_text
from moorage.ops.cli.output import report, show_json
from moorage.ops.cli.target import Target
from moorage.ops.endpoint import data_folder, read_endpoint
from moorage.ops.errors import MoorageError


def policy(target: Target) -> None:
    folder = data_folder(target.data)
    if target.url or read_endpoint(folder):
        with connect(target) as client:
            text = client.guardian_policy()
    else:
        try:
            text = grounds.policy(config.load(folder.config).guardian, folder.path)
        except LaunchError as error:
            raise MoorageError(str(error)) from error
    report(target, {"policy": text}, text.rstrip())


def prepare(target: Target, agent: str | None) -> str:
    """Starts a host if need be, and returns the agent in whose name a call is made up."""
    folder = data_folder(target.data)
    settings = settings_in_force(folder)
    if not target.url:
        hosting.ensure_running(folder)
    return agent or settings.default_agent


def check(target: Target, command: str, task: str | None, agent: str | None, cwd: Path) -> int:
    case = cases.Case(command=read_text(command), task=task and read_text(task), expected="allow")
    agent = prepare(target, agent)
    with connect(target) as client:
        items = list(cases.items_of(case))
        tried = client.try_call(items, cwd.expanduser(), agent=agent, env=launch_env(target))
    if (verdict := tried.review.assessment) is None:
        raise MoorageError(f"The Guardian gave no verdict. {tried.cause}")
    if target.json:
        show_json(msgspec.to_builtins(verdict) | {"usage": tried.usage})
    else:
        render.Canvas(sys.stdout).print([render.verdict(verdict)])
    return 0 if verdict.outcome == "allow" else 1
