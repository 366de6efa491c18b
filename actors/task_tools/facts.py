"""What a thread that an agent starts may do, and which threads an agent may set to work."""

from __future__ import annotations

import os
from collections.abc import Mapping

from msgspec.structs import replace

from moorage.actors.codecs.registry import CODECS
from moorage.actors.machine import workspaces
from moorage.actors.machine.site import HeldUpError, Machine, Site
from moorage.actors.runtime.shared import Runtime
from moorage.events.model.identity import OUTSIDE, Identity
from moorage.events.model.settings import Sandbox
from moorage.events.task_tools import privilege
from moorage.events.task_tools.tools import ToolError

FULL_ACCESS = Sandbox("danger-full-access")

Env = Mapping[str, str] | None


def _has_sandbox(site: Site, agent: str, env: Env) -> bool:
    own = site.launcher.agent(agent)
    return CODECS[own.provider].why_no_sandbox(site.launcher.environment(own, env)) is None


def _asks_unconfined(site: Site, identity: Identity, env: Env) -> bool:
    asks = identity.settings.approval_policy == "on-request" and identity.held_to is None
    return asks and not _has_sandbox(site, identity.agent, env)


def _reach(site: Site, caller: Identity, env: Env) -> Sandbox:
    """An agent that asks for want of a sandbox has full access on record, but not to give away."""
    if _asks_unconfined(site, caller, env):
        return Sandbox()
    return caller.held_to or caller.settings.sandbox


def _real_directory(site: Site, identity: Identity) -> str:
    """An agent can put a link in the place of a folder below its own."""
    return os.path.realpath(identity.cwd)


def _has_started(here: Machine, caller: Identity, target: Identity) -> bool:
    """A program outside has no id to tell its threads by, so they go by their repository."""
    if caller.epoch != OUTSIDE:
        return caller.session_id.lower() in map(str.lower, target.lineage)
    is_an_outsiders = target.root == OUTSIDE and caller.node == target.node
    repository = target.worktree.repository if target.worktree and is_an_outsiders else None
    return repository is not None and repository == here.do(workspaces.repository, caller)


def check_target(runtime: Runtime, caller: Identity, target: Identity, env: Env) -> None:
    here, there = runtime.machine(caller), runtime.machine(target)
    is_alike = here.do(_asks_unconfined, caller, env)
    try:
        env_there = None if target.placement else env
        is_alike = is_alike and there.do(_asks_unconfined, target, env_there)
        cwd = there.do(_real_directory, target)
    except HeldUpError as held:
        raise ToolError(f"That thread is waiting for {held.delay.text}.") from held
    sandbox, reach = target.held_to or target.settings.sandbox, here.do(_reach, caller, env)
    if not (is_alike or privilege.is_within(sandbox, reach)):
        raise ToolError("That thread's sandbox is wider than yours.")
    own_cwd = caller.cwd if caller.node == target.node else None
    is_elsewhere = not is_alike and privilege.writes_elsewhere(sandbox, cwd, reach, own_cwd)
    if is_elsewhere and not (cwd == target.cwd and _has_started(here, caller, target)):
        raise ToolError("That thread's sandbox is wider than yours: it writes in another folder.")
    if not privilege.asks_as_much(target.settings, caller.settings):
        raise ToolError("That thread's approval settings are wider than yours.")


def inherited(site: Site, caller: Identity, agent: str, env: Env) -> Identity:
    """The caller's identity on `agent`, held to no more than the caller may do."""
    settings = replace(caller.settings, launch_context=None)
    if agent == caller.agent:
        return replace(caller, settings=settings)
    own, reach = site.launcher.agent(agent), _reach(site, caller, env)
    codec, held_to = CODECS[own.provider], None
    settings = replace(settings, sandbox=reach, model_provider=None)
    if reach.mode != FULL_ACCESS.mode and not _has_sandbox(site, agent, env):
        if not codec.asks_for_all or settings.approval_policy == "never":
            raise ToolError(f"{agent} has no sandbox, and cannot be held to yours by asking.")
        settings, held_to = replace(settings, sandbox=FULL_ACCESS), reach
    if name := codec.unhonoured(settings):
        raise ToolError(f"{agent} cannot honour your setting {name}.")
    home = site.launcher.account_home(own, env)
    other = replace(caller, agent=agent, provider=own.provider, account_home=home)
    return replace(other, settings=settings, held_to=held_to)
