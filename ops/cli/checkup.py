"""`moorage doctor`."""

from __future__ import annotations

import os
from collections.abc import Iterator

from moorage.actors.launcher import CODECS, Launcher, program
from moorage.actors.providers.codec import Finding
from moorage.actors.runs import LaunchError
from moorage.ops import config
from moorage.ops.cli.output import report
from moorage.ops.cli.target import Target
from moorage.ops.endpoint import data_folder, read_endpoint
from moorage.storage.errors import StoreError
from moorage.storage.folder import DataFolder
from moorage.storage.store import DATA_FILE, Store

CAUTION = (
    "Approvals are a security boundary only for a sandboxed agent. "
    "One with full access can read the host's token, and approve itself."
)


def doctor(target: Target) -> int:
    findings = list(_examine(data_folder(target.data)))
    lines = [
        f"{'ok ' if each.ok else 'FIX'}  {each.subject:<14} {each.detail}"
        + (f"\n{'':20}{each.fix}" if each.fix else "")
        for each in findings
    ]
    healthy = all(each.ok for each in findings)
    report(
        target,
        {"ok": healthy, "checks": findings, "note": CAUTION},
        "\n".join([*lines, "", CAUTION]),
    )
    return 0 if healthy else 1


def _examine(folder: DataFolder) -> Iterator[Finding]:
    yield _store(folder)
    endpoint = read_endpoint(folder)
    running = f"running at {endpoint.url} (pid {endpoint.pid})" if endpoint else None
    yield Finding("host", True, running or "not running; `moorage run` starts one")
    try:
        settings = config.load(folder.config)
    except config.ConfigError as error:
        yield Finding("settings", False, str(error))
        return
    yield Finding(
        "settings", True, str(folder.config) if folder.config.exists() else "the defaults"
    )
    agents = config.agents(settings)
    for name in sorted({settings.defaults.agent, *settings.agents} - agents.keys()):
        yield Finding(
            name,
            False,
            "is in config.toml, but is no agent of this version",
            f"Use: {', '.join(agents)}.",
        )
    launcher = Launcher(lambda: agents, os.environ)
    for name, agent in agents.items():
        if name == config.DEMO_AGENT:
            yield Finding(name, True, "the real Codex with a scripted model; needs no account")
            continue
        env = launcher.environment(agent, None)
        try:
            yield from CODECS[agent.provider].examine(program(name, agent, env), env)
        except LaunchError as error:
            yield Finding(name, False, str(error))


def _store(folder: DataFolder) -> Finding:
    if not (folder.log / DATA_FILE).exists():
        return Finding("store", True, f"none yet; it will be in {folder.path}")
    try:
        Store(folder.log, readonly=True).close()
    except StoreError as error:
        return Finding("store", False, str(error))
    return Finding("store", True, str(folder.log))
