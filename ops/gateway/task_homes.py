"""Working out where and with which settings a task will work, and refusing now what cannot."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from moorage.actors.errors import LaunchError
from moorage.actors.guardian import policy
from moorage.actors.machine import task_sources
from moorage.actors.runtime import trust
from moorage.actors.runtime.shared import Runtime
from moorage.actors.session import fallback
from moorage.events.model.fallbacks import Fallback
from moorage.events.model.identity import Identity
from moorage.events.model.landing import LandingPlan
from moorage.events.model.projects import FILE, Commands
from moorage.events.model.refusals import Refusal
from moorage.events.model.settings import Settings
from moorage.events.text.wording import unconfined
from moorage.ops import config as configuration
from moorage.ops.config import Config
from moorage.ops.gateway import creation
from moorage.ops.protocol import CreateParams, Envelope
from moorage.ops.protocol.queue import NewTask

_STAND_IN = Envelope("a-new-task", "", None, "")
UNCHECKED = "There is no check, so the work lands unchecked. Give --check"
OR_IN_THE_FILE = f', or write a line such as check = "make test" in {FILE}'


@dataclass(frozen=True)
class Home:
    """`identity` lacks only its own ids."""

    identity: Identity
    warnings: tuple[str, ...]


def what_shapes_its_home(task: NewTask) -> NewTask:
    """The same for tasks that can share one, which spares each of them a run of git."""
    apart = {"name": None, "title": None, "issue": None, "images": (), "after": (), "priority": 0}
    apart |= {"timeout_seconds": None, "model": None, "effort": None, "budget": None}
    apart |= {"max_cost": None}
    return replace(task, text="-", check=task.check and "-", **apart)


def home_of(
    runtime: Runtime,
    config: Config,
    task: NewTask,
    env: dict[str, str] | None,
    *,
    is_unattended: bool,
    may_share_folder: bool = False,
) -> Home:
    """It blocks, and raises LaunchError."""
    agent = task.agent or config.defaults.agent
    settings, warnings = _settings(runtime, config, task, agent, is_unattended=is_unattended)
    is_kept_apart = is_unattended and not may_share_folder
    has_worktree = bool(task.worktree or task.land or task.base or task.branch or is_kept_apart)
    into = task.land.into if task.land else None
    params = CreateParams(
        _STAND_IN,
        agent,
        task.cwd and f"path:{task.cwd}",
        settings=settings,
        launch_env=env,
        new_worktree=has_worktree and not task.repository,
        repository=task.repository,
        placement=task.placement,
        base=None if task.repository else task.base or into,
        branch=task.branch,
        setup=task.setup,
        output_schema=task.output_schema,
    )
    names_sandbox = task.sandbox or config.defaults.sandbox
    found = creation.queued(params, config, runtime, ["sandbox"] if names_sandbox else [])
    if isinstance(found, Refusal):
        lacks_target = into and not task.base and "has no commit" in found.message
        advice = f"There is no branch {into} to land on. Create it first."
        raise LaunchError(advice if lacks_target else found.message)
    now, later = found
    if now.settings.sandbox.mode != settings.sandbox.mode:
        warnings.append(unconfined(agent, now.settings))
    for wanted in task.fallbacks:
        _check_fallback(runtime, now, wanted, env)
    if now.worktree and later.unplaced:
        warnings += _check_project(runtime, now, task, is_unattended=is_unattended)
        base = params.base or task_sources.current_branch(runtime.site, later)
        if task.land and not (into or base):
            raise LaunchError(f"{task.cwd} is on no branch. Name the one to land on with --into.")
        later = replace(later, unplaced=replace(later.unplaced, base=base))
    return Home(replace(later, is_unattended=is_unattended), tuple(warnings))


def _check_fallback(
    runtime: Runtime, identity: Identity, wanted: Fallback, env: dict[str, str] | None
) -> None:
    """A node's agents are not known until the session is there."""
    try:
        runtime.launcher.agent(wanted.agent)
        if not identity.placement:
            fallback.successor(runtime, identity, wanted, env)
    except LaunchError as error:
        raise LaunchError(f"The fallback {wanted.agent} could not take over. {error}") from error


def _settings(
    runtime: Runtime, config: Config, task: NewTask, agent: str, *, is_unattended: bool
) -> tuple[Settings, list[str]]:
    approvals: str = task.approvals or config.defaults.approvals
    is_left_alone, warnings = is_unattended and task.approvals is None, []
    if is_left_alone:
        approvals = "guardian"
        runtime.launcher.agent(agent)
        try:
            policy.reviewing_agent(runtime.launcher, config.guardian, agent)
        except LaunchError as error:
            approvals = "ask"
            warnings.append(f"Whatever no rule allows {agent} will be declined. {error}")
    settings = configuration.session_settings(approvals, config.defaults.sandbox)
    settings = replace(settings, instructions=task.instructions, command_env=task.command_env)
    sandbox = task.sandbox or settings.sandbox
    if is_unattended and not sandbox.is_open:
        sandbox = replace(sandbox, hide_keys=True)
    confines = task.confine_check
    if confines is None and is_unattended and task.check:
        confines = True
    headless = is_left_alone if task.headless is None else task.headless
    return replace(settings, sandbox=sandbox, headless=headless, confine_checks=confines), warnings


def _check_project(
    runtime: Runtime, identity: Identity, task: NewTask, *, is_unattended: bool
) -> Iterator[str]:
    """Nobody will be there to trust its commands when they are due."""
    project = trust.project_of(runtime, identity)
    own: Commands = project.commands
    plan = task.land or LandingPlan()
    needs_check = task.land and not (task.check or plan.check)
    has_projects = needs_check and own.check and plan.how == "merge"
    is_used = (own.setup and not task.setup and is_unattended) or has_projects
    if is_used and not project.trusted:
        trust.trusted_commands(runtime, identity)
    if needs_check and not has_projects:
        yield f"{UNCHECKED}{OR_IN_THE_FILE * (plan.how == 'merge')}."
