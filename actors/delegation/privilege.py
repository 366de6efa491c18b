"""What a thread that an agent starts may do, and which threads an agent may set to work."""

from __future__ import annotations

from collections.abc import Mapping

from msgspec.structs import replace

from moorage.actors.guardian import grounds
from moorage.actors.launcher import CODECS, Launcher
from moorage.events import delegation
from moorage.events.inputs import Identity
from moorage.events.shapes import Sandbox
from moorage.events.tools import ToolError

FULL_ACCESS = Sandbox("danger-full-access")

Env = Mapping[str, str] | None


def _has_sandbox(launcher: Launcher, agent: str, env: Env) -> bool:
    own = launcher.agent(agent)
    return CODECS[own.provider].why_no_sandbox(launcher.environment(own, env)) is None


def _asks_unconfined(launcher: Launcher, identity: Identity, env: Env) -> bool:
    asks = identity.settings.approval_policy == "on-request" and identity.held_to is None
    return asks and not _has_sandbox(launcher, identity.agent, env)


def _reach(launcher: Launcher, caller: Identity, env: Env) -> Sandbox:
    """An agent that asks for want of a sandbox has full access on record, but not to give away."""
    if _asks_unconfined(launcher, caller, env):
        return Sandbox()
    return caller.held_to or caller.settings.sandbox


def check_target(launcher: Launcher, caller: Identity, target: Identity, env: Env) -> None:
    is_alike = all(_asks_unconfined(launcher, each, env) for each in (caller, target))
    sandbox = target.held_to or target.settings.sandbox
    if not (is_alike or delegation.is_within(sandbox, _reach(launcher, caller, env))):
        raise ToolError("That thread's sandbox is wider than yours.")
    if not delegation.asks_as_much(target.settings, caller.settings):
        raise ToolError("That thread's approval settings are wider than yours.")


def inherited(launcher: Launcher, caller: Identity, agent: str, env: Env) -> Identity:
    """The caller's identity on `agent`, held to no more than the caller may do."""
    settings = replace(caller.settings, launch_context=None)
    if agent == caller.agent:
        return replace(caller, settings=settings)
    own, reach = launcher.agent(agent), _reach(launcher, caller, env)
    codec, held_to = CODECS[own.provider], None
    settings = replace(settings, sandbox=reach, model_provider=None)
    if reach.mode != FULL_ACCESS.mode and not _has_sandbox(launcher, agent, env):
        if not codec.asks_for_all or settings.approval_policy == "never":
            raise ToolError(f"{agent} has no sandbox, and cannot be held to yours by asking.")
        settings, held_to = replace(settings, sandbox=FULL_ACCESS), reach
    if name := codec.unhonoured(settings):
        raise ToolError(f"{agent} cannot honour your setting {name}.")
    if settings.approvals_reviewer == "auto_review":
        grounds.reviewing_agent(launcher, launcher.settings().guardian, agent)
    home = launcher.account_home(own, env)
    other = replace(caller, agent=agent, provider=own.provider, account_home=home)
    return replace(other, settings=settings, held_to=held_to)
