"""Asking machines what the rules on privilege need to know. All of it may block."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from moorage.actors.codecs.registry import CODECS
from moorage.actors.machine import workspaces
from moorage.actors.machine.sandbox import fitting
from moorage.actors.machine.site import HeldUpError, Site
from moorage.actors.runtime.shared import Runtime
from moorage.events.model.identity import Identity
from moorage.events.task_tools import privilege
from moorage.events.task_tools.tools import ToolError

Env = Mapping[str, str] | None


def _has_sandbox(site: Site, agent: str, env: Env) -> bool:
    own = site.launcher.agent(agent)
    return CODECS[own.provider].why_no_sandbox(site.launcher.environment(own, env)) is None


def _is_unconfined(site: Site, identity: Identity, env: Env) -> bool:
    return privilege.may_be_unconfined(identity) and not _has_sandbox(site, identity.agent, env)


def _real_directory(site: Site, identity: Identity) -> str:
    """An agent can put a link in the place of a folder below its own."""
    return os.path.realpath(identity.cwd)


def is_inside(site: Site, directory: str, roots: tuple[str, ...]) -> bool:
    real = Path(os.path.realpath(directory))
    return any(real.is_relative_to(os.path.realpath(os.path.expanduser(root))) for root in roots)


def about(runtime: Runtime, caller: Identity, target: Identity, env: Env) -> privilege.Facts:
    here, there = runtime.machine(caller), runtime.machine(target)
    unconfined = here.do(_is_unconfined, caller, env)
    try:
        both = unconfined and there.do(_is_unconfined, target, None if target.placement else env)
        directory = there.do(_real_directory, target)
    except HeldUpError as held:
        raise ToolError(f"That thread is waiting for {held.delay.text}.") from held
    is_needed = privilege.goes_by_repository(caller, target)
    repository = here.do(workspaces.repository, caller) if is_needed else None
    return privilege.Facts(unconfined, both, directory, repository)


def inherited(site: Site, caller: Identity, agent: str, env: Env) -> Identity:
    if agent == caller.agent:
        return privilege.inherited(caller)
    own, has_sandbox = site.launcher.agent(agent), _has_sandbox(site, agent, env)
    codec, home = CODECS[own.provider], site.launcher.account_home(own, env)
    why = fitting.why_no_sandbox(own.provider, site.launcher.environment(own, env))
    other = privilege.OtherAgent(
        agent, own.provider, home, has_sandbox, codec.asks_for_all, why, codec.unhonoured
    )
    unconfined = _is_unconfined(site, caller, env)
    return privilege.inherited_on(other, caller, caller_unconfined=unconfined)
