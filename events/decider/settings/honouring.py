"""What becomes of settings that an agent cannot keep to."""

from __future__ import annotations

from msgspec.structs import replace

from moorage.events.model.identity import Identity
from moorage.events.model.settings import Sandbox, Settings


def honoured(
    agent: str,
    settings: Settings,
    unhonoured: str | None,
    why_no_sandbox: str | None,
    *,
    wants_sandbox: bool,
) -> Settings:
    """As they will be. A setting that was asked for is never changed: it raises ValueError."""
    if unhonoured:
        raise ValueError(f"{agent} cannot honour the setting {unhonoured}.")
    if (mode := settings.sandbox.mode) == "danger-full-access" or why_no_sandbox is None:
        return settings
    if wants_sandbox:
        advice = "Otherwise name no sandbox, or full access."
        raise ValueError(f"{agent} cannot honour the sandbox {mode}: {why_no_sandbox}. {advice}")
    return replace(settings, sandbox=Sandbox("danger-full-access"))


def sandbox_for_setup(identity: Identity, *, network: bool = True) -> Sandbox:
    """For a project's own commands, which write the workspace even if the agent may not."""
    sandbox = identity.held_to or identity.settings.sandbox
    if sandbox.is_open:
        return sandbox
    roots = sandbox.writable_roots if sandbox.mode == "workspace-write" else ()
    reaches = network or sandbox.network_access
    return replace(sandbox, mode="workspace-write", writable_roots=roots, network_access=reaches)


def sandbox_for_checks(identity: Identity, *, by_default: bool) -> Sandbox | None:
    """Of a session that has no sandbox, a confined check gets the usual one and the network."""
    wanted, sandbox = (
        identity.settings.confine_checks,
        identity.held_to or identity.settings.sandbox,
    )
    if not (by_default if wanted is None else wanted):
        return None
    return (
        replace(sandbox, mode="workspace-write", network_access=True)
        if sandbox.is_open
        else sandbox
    )
