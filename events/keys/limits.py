"""Whether work is wider than the host's defaults, which is as far as the level `run` goes."""

from __future__ import annotations

from typing import NamedTuple

from moorage.events.model.settings import Sandbox, Settings
from moorage.events.task_tools import privilege


class Work(NamedTuple):
    """A session as it is, or as a request would leave it."""

    settings: Settings
    held_to: Sandbox | None = None
    check: str | None = None  # of its goal
    is_outside_roots: bool = False
    own_grants: Sandbox | None = None  # which the host has added from the agent's settings


def excess(work: Work, defaults: Settings) -> str | None:
    """What it has beyond the defaults, in words that complete "A session with"."""
    settings, sandbox = work.settings, work.held_to or work.settings.sandbox
    sandbox = sandbox.without(work.own_grants or Sandbox())
    if not privilege.is_within(sandbox, defaults.sandbox):
        return _wider_sandbox(sandbox, defaults.sandbox)
    if not privilege.asks_as_much(settings, defaults):
        return "no approvals" if settings.approval_policy == "never" else "the Guardian's approvals"
    if settings.command_env not in (None, defaults.command_env):
        return "an environment of its own"
    if settings.model_provider not in (None, defaults.model_provider):
        return "another model provider"
    if work.is_outside_roots:
        return "a folder outside `allowed_roots`"
    # An agent that asks for want of a sandbox still has a person see each command. A check has not.
    is_free = (defaults.sandbox.mode, defaults.approval_policy) == ("danger-full-access", "never")
    confines = (
        defaults.confine_checks if settings.confine_checks is None else settings.confine_checks
    )
    if work.check and not (is_free or (confines and not sandbox.is_open)):
        return "a goal's check that runs outside the sandbox (see --confine-check)"
    return None


def _wider_sandbox(sandbox: Sandbox, limit: Sandbox) -> str:
    if sandbox.mode == "danger-full-access":
        return "full access or an agent that has no sandbox"
    if sandbox.network_access > limit.network_access:
        return "the network"
    if sandbox.mode != limit.mode:
        return f"the sandbox {sandbox.mode}"
    return "more folders or hosts in its sandbox"
