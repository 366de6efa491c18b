"""`moorage doctor`."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil
from msgspec.structs import replace
from rich.filesize import decimal

from moorage.actors.codecs.codec import Finding, Launch
from moorage.actors.codecs.registry import CODECS
from moorage.actors.errors import LaunchError
from moorage.actors.guardian import policy
from moorage.actors.machine.checkpoints import store as checkpoints
from moorage.actors.machine.launcher import Launcher, program
from moorage.actors.machine.sandbox import checkup
from moorage.actors.tuning import GuardianSettings
from moorage.ops import config, live_rules
from moorage.ops.cli import host_description
from moorage.ops.cli.display.plain import report
from moorage.ops.cli.target import Target
from moorage.ops.client import RefusedError, UnreachableError
from moorage.ops.endpoint import data_folder, read_endpoint
from moorage.storage import sizes
from moorage.storage.errors import StoreError
from moorage.storage.folder import DataFolder
from moorage.storage.room import why_full
from moorage.storage.store import DATA_FILE, Store

COUNTING_S = 1  # for each folder
CAUTION = (
    "Approvals are a security boundary only for a sandboxed agent. "
    "One with full access can read the host's token, and approve itself."
)


def doctor(target: Target) -> int:
    findings = list(_examine(data_folder(target.data)))
    lines = [
        f"{_mark(each)}  {each.subject:<16} {each.detail}"
        + (f"\n{'':22}{each.fix}" if each.fix else "")
        for each in findings
    ]
    healthy = all(each.ok for each in findings)
    report(
        target,
        {"ok": healthy, "checks": findings, "note": CAUTION},
        "\n".join([*lines, "", CAUTION]),
    )
    return 0 if healthy else 1


def _mark(finding: Finding) -> str:
    return "-- " if finding.optional else "ok " if finding.ok else "FIX"


def _examine(folder: DataFolder) -> Iterator[Finding]:
    host, troubles = _host(folder)
    full = troubles.pop("store", None) or why_full(folder.path)
    yield Finding("store", False, full) if full else _store(folder)
    yield host
    mistake = troubles.pop("settings", None)
    yield from (Finding(subject, False, text) for subject, text in troubles.items())
    try:
        settings = config.load(folder.config)
    except config.ConfigError as error:
        yield Finding("settings", False, mistake or str(error))
        return
    if mistake:
        yield Finding("settings", False, mistake)
        return
    yield Finding(
        "settings", True, str(folder.config) if folder.config.exists() else "the defaults"
    )
    if "rules" not in troubles and (settings.rules or folder.rules.exists()):
        yield _rules(settings, folder)
    agents = config.agents(settings)
    if settings.defaults.agent not in agents:
        advice = f"Use one of: {', '.join(agents)}."
        yield Finding(settings.defaults.agent, False, "is the default, but is no agent", advice)
    launcher = Launcher(lambda: agents, os.environ, lambda: settings)
    yield _space(folder, settings)
    yield from checkup.examine(settings.sandbox)
    for name in agents:
        is_wanted = name == settings.defaults.agent or name in settings.agents
        is_wanted = (is_wanted or name == settings.guardian.agent) and not settings.cluster.address
        yield from _agent(launcher, name, is_wanted=is_wanted)
    if address := settings.cluster.address:
        is_installed = config.has_ray()
        found = f"at {address}; see `moorage nodes`, and run `moorage doctor` on each node"
        yield Finding("cluster", is_installed, found if is_installed else config.NO_RAY)
    if settings.guardian != GuardianSettings() or settings.defaults.approvals == "guardian":
        yield _guardian(launcher, settings, folder)


def _host(folder: DataFolder) -> tuple[Finding, dict[str, str]]:
    """With what it says is wrong, by subject."""
    if (pid := folder.holder()) is None:
        return Finding("host", True, "not running; `moorage run` starts one"), {}
    with suppress(psutil.Error):
        if pid and psutil.Process(pid).status() == psutil.STATUS_STOPPED:
            advice = f"Let it go on with `kill -CONT {pid}`."
            return Finding("host", False, f"is suspended (pid {pid})", advice), {}
    if (endpoint := read_endpoint(folder)) is None:
        advice = "A host is starting or stopping, or a `store` command runs. Try again."
        return Finding("host", False, f"not ready, while pid {pid} holds the folder", advice), {}
    where = f"at {endpoint.url} (pid {pid})"
    try:
        troubles = host_description.describe(endpoint).troubles
    except (UnreachableError, RefusedError) as error:
        advice = f"See its log. After `kill -KILL {pid}`, `moorage restart` takes over its agents."
        return Finding("host", False, f"does not answer {where}. {error}", advice), {}
    return Finding("host", True, f"running {where}"), {each.subject: each.text for each in troubles}


def _rules(settings: config.Config, folder: DataFolder) -> Finding:
    try:
        count = len(settings.rules + live_rules.parse(folder.rules, config.read(folder.rules)))
    except config.ConfigError as error:
        return Finding("rules", False, str(error))
    return Finding("rules", True, f"{count} in force; they answer only what an agent asks about")


def _guardian(launcher: Launcher, settings: config.Config, folder: DataFolder) -> Finding:
    try:
        reviewer = policy.reviewing_agent(launcher, settings.guardian, settings.defaults.agent)
        policy.policy(settings.guardian, folder.path)
    except LaunchError as error:
        return Finding("guardian", False, str(error))
    return Finding("guardian", True, f"{reviewer} reviews; `moorage guardian check true` tries it")


def _agent(launcher: Launcher, name: str, *, is_wanted: bool) -> Iterator[Finding]:
    """An agent that config.toml does not name may be missing or logged out without fault."""
    if name == config.DEMO_AGENT:
        yield Finding(name, True, "the real Codex with a scripted model; needs no account")
        return
    agent = launcher.agent(name)
    env = launcher.environment(agent, None)
    try:
        bare = Launch(program(name, agent, env), env)
        findings = [
            *CODECS[agent.provider].examine(name, bare),
            *checkup.of_agent(launcher, name, bare),
        ]
    except LaunchError as error:
        findings = [Finding(name, False, str(error))]
    for each in findings:
        yield each if each.ok or is_wanted else replace(each, ok=True, optional=True)


def _store(folder: DataFolder) -> Finding:
    if not (folder.log / DATA_FILE).exists():
        return Finding("store", True, f"none yet; it will be in {folder.path}")
    try:
        Store(folder.log, readonly=True).close()
    except StoreError as error:
        return Finding("store", False, str(error))
    return Finding("store", True, str(folder.log))


def _space(folder: DataFolder, settings: config.Config) -> Finding:
    folders = {
        "the store": folder.log,
        "frames": folder.frames,
        "checkpoints": folder.path / checkpoints.FOLDER,
        "images": folder.images,
        "worktrees and caches": Path(settings.worktree_root or f"{folder.path}-worktrees"),
    }
    taken = {name: sizes.taken(at.expanduser(), COUNTING_S) for name, at in folders.items()}
    parts = [
        f"{name} {'' if is_all else 'over '}{decimal(size)}"
        for name, (size, is_all) in sorted(taken.items(), key=lambda each: -each[1][0])
        if size
    ]
    advice = "; `moorage gc` frees those of archived sessions"
    return Finding("space", True, ", ".join(parts) + advice if parts else "none is taken yet")
