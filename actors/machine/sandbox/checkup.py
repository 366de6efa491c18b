"""What `moorage doctor` says of sandboxes."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from moorage.actors.codecs import programs
from moorage.actors.codecs.codec import Finding, Launch
from moorage.actors.codecs.registry import CODECS
from moorage.actors.errors import LaunchError
from moorage.actors.machine.launcher import Launcher
from moorage.actors.machine.sandbox import bubblewrap, confining, fitting
from moorage.actors.tuning import SandboxSettings
from moorage.events.model.settings import Sandbox
from moorage.events.text.cutting import one_line

_TRIAL = 'touch inside && ! touch "$0/outside" 2>/dev/null && ! test -e "$0/data/secret"'


def examine(settings: SandboxSettings) -> Iterator[Finding]:
    try:
        _try()
        yield Finding("sandbox", True, f"confined a command, with {bubblewrap.program()}")
    except LaunchError as error:
        is_needed = settings.confine_checks
        yield Finding("sandbox", not is_needed, str(error), optional=not is_needed)
    if settings.confine_checks:
        yield Finding("checks", True, "run in their session's sandbox")
    else:
        way = "--confine-check or `confine_checks = true` under [sandbox] confines them"
        yield Finding("checks", True, f"run with your rights; {way}")


def _try() -> None:
    with tempfile.TemporaryDirectory() as name:
        root = Path(name).resolve()
        work, data = root / "work", root / "data"
        for folder in (work, data):
            folder.mkdir()
        (data / "secret").touch()
        trial = Launch(("/bin/sh", "-c", _TRIAL, str(root)), {"PATH": os.defpath})
        walls = confining.Walls(Sandbox(), str(work), data, (), {})
        launch = confining.confined(trial, walls, data / "run", None)
        tried = programs.ask(launch.command, launch.env)
    if tried.returncode:
        cause = one_line(tried.stderr.decode(errors="replace"))[-300:] or "it did not hold"
        raise LaunchError(f"Moorage's sandbox failed its trial: {cause} {bubblewrap.ADVICE}")


def of_agent(launcher: Launcher, name: str, bare: Launch) -> Iterator[Finding]:
    agent, subject = launcher.agent(name), f"{name} sandbox"
    codec = CODECS[agent.provider]
    if codec.needs and fitting.needs_of(agent, bare).hosts:
        yield Finding(subject, True, "none, unless `--sandbox workspace-write` gives it Moorage's")
    elif codec.needs:
        advice = f"For --sandbox, set `allow_hosts` and `state_folders` under [agents.{name}]."
        yield Finding(
            subject, True, "none, and its model's hosts are not known", advice, optional=True
        )
    home = Path(launcher.account_home(agent, None).path)
    if grants := ", ".join(codec.own_grants(home).grants):
        if launcher.settings().sandbox.inherit or codec.applies_own_grants:
            yield Finding(subject, True, f"takes from your own settings: {grants}")
        else:
            advice = "To apply them, set `inherit = true` under [sandbox] in config.toml."
            yield Finding(
                subject, True, f"leaves out of your own settings: {grants}", advice, optional=True
            )
