"""`moorage guardian check`."""

from __future__ import annotations

import sys
from pathlib import Path

import msgspec

from moorage.ops.cli.autostart import ensure_running
from moorage.ops.cli.commands.guardian import cases
from moorage.ops.cli.display import render
from moorage.ops.cli.display.plain import show_json
from moorage.ops.cli.host_description import defaults_for
from moorage.ops.cli.lookup import connect, launch_env, read_text
from moorage.ops.cli.target import Target
from moorage.ops.endpoint import data_folder
from moorage.ops.errors import MoorageError


def prepare(target: Target, agent: str | None) -> str:
    """Starts a host if need be, and returns the agent in whose name a call is made up."""
    folder = data_folder(target.data)
    settings = defaults_for(target)
    if not target.url:
        ensure_running(folder)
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
