"""Where and with which settings the task of a schedule or a webhook works."""

from __future__ import annotations

from pathlib import Path

from msgspec.structs import replace

from moorage.actors.errors import LaunchError
from moorage.actors.machine import task_sources
from moorage.actors.machine.projects import is_repository
from moorage.actors.runtime.shared import Runtime
from moorage.events.model.settings import Sandbox
from moorage.events.model.triggers import TriggerKind
from moorage.ops import config as configuration
from moorage.ops.config import Config
from moorage.ops.gateway import capping, task_homes
from moorage.ops.gateway.task_homes import Home
from moorage.ops.protocol.queue import NewTask

_ALWAYS_SANDBOXED = "A webhook's task acts on what strangers write, so it is always sandboxed."


def home_of(
    runtime: Runtime, config: Config, kind: TriggerKind, task: NewTask, env: dict[str, str] | None
) -> Home:
    """It blocks, and raises LaunchError."""
    home = task_homes.home_of(runtime, config, task, env, is_unattended=True, may_share_folder=True)
    if kind == "schedule":
        return home
    own = home.identity
    if own.settings.sandbox.is_open:
        raise LaunchError(f"{_ALWAYS_SANDBOXED} Give --sandbox workspace-write or read-only.")
    if task.confine_check is False:
        raise LaunchError(f"{_ALWAYS_SANDBOXED} So is its check: leave out --no-confine-check.")
    sandbox = own.settings.sandbox.without(own.own_grants or Sandbox())
    settings = replace(own.settings, sandbox=sandbox)
    # With grants on record, even none, an agent that would apply its own is kept from that.
    return Home(replace(own, settings=settings, own_grants=Sandbox()), home.warnings)


def pinned(
    runtime: Runtime, config: Config, kind: TriggerKind, task: NewTask, env: dict[str, str] | None
) -> tuple[NewTask, Home]:
    """With what must not drift between now and a run, such as the branch that is checked out."""
    task = replace(task, agent=task.agent or config.defaults.agent)
    if kind == "webhook" and task.sandbox is None:
        usual = configuration.default_settings(config).sandbox
        task = replace(task, sandbox=Sandbox("workspace-write" if usual.is_open else usual.mode))
    folder = Path(task.cwd).resolve() if task.cwd else None
    if folder and any(map(is_repository, (folder, *folder.parents))):
        task = replace(task, worktree=True)
    home = home_of(runtime, config, kind, task, env)
    capping.check_tasks(runtime, [(task, home.identity)])
    if task.worktree and task.cwd and not (task.base or (task.land and task.land.into)):
        own = home.identity
        base = None if own.placement else task_sources.current_branch(runtime.site, own)
        task = replace(task, base=base)
    return task, home
