"""Holding a call to its key's level, and a key of the level `run` to the host's defaults."""

from __future__ import annotations

from typing import Any

from msgspec import UNSET
from msgspec.structs import replace

from moorage.actors.task_tools import facts
from moorage.events.keys import limits
from moorage.events.keys.levels import Need
from moorage.events.model.identity import Identity
from moorage.events.model.settings import Settings, SettingsPatch
from moorage.ops import config, protocol
from moorage.ops.gateway import creation
from moorage.ops.gateway.framing import named
from moorage.ops.gateway.handler import Call, Handler
from moorage.ops.gateway.offloading import in_thread
from moorage.storage import log


def require(call: Call, need: Need) -> None:
    if why := call.holder.lacks(need):
        raise named(protocol.FORBIDDEN, why)


async def admit(call: Call, row: Handler[Any, Any], params: object) -> None:
    """What holds for every row, so that a new method is limited without saying so."""
    need = (row.needs and row.needs(call, params)) or Need(row.level, call.method)
    require(call, need)
    if getattr(params, "launch_env", None) is not None:  # it could name any program to run
        require(call, Need("console", "Giving an agent an environment"))
    if need.level == "run" and (session_id := _session_named(params)):
        await check_session(call, session_id)


def _session_named(params: object) -> str | None:
    if isinstance(params, protocol.ForkParams | protocol.RewindParams):
        return params.source_session_id
    if isinstance(params, protocol.MutationParams):
        return params.envelope.session_id
    return params.session_id if isinstance(params, protocol.SessionParams) else None


async def check_new(call: Call, identity: Identity) -> None:
    if call.holder.is_limited:
        await in_thread(check_identity, call, identity, None)


async def check_session(
    call: Call, session_id: str, patch: SettingsPatch | None = None, check: str | None = None
) -> None:
    """As it is, or as it would be with that `patch` or that `check` of its goal."""
    if call.holder.is_limited:
        await in_thread(_check_stored, call, session_id, patch or SettingsPatch(), check)


def _check_stored(call: Call, session_id: str, patch: SettingsPatch, check: str | None) -> None:
    with call.runtime.store.read() as txn:
        state = log.load(txn, session_id.lower()).state
    if identity := state.lifecycle.identity:  # or else the method says that there is none
        if state.planning:  # as it will be once its plan is approved
            identity = replace(identity, settings=state.planning.before.over(identity.settings))
        # A goal that is complete counts too, since an agent's next goal takes over its check.
        check = check or (state.goals.goal.check if state.goals.goal else None)
        held_to = identity.held_to if patch.sandbox is UNSET else None
        check_identity(
            call, replace(identity, settings=patch.over(identity.settings), held_to=held_to), check
        )


def check_identity(call: Call, identity: Identity, check: str | None) -> None:
    is_outside = _is_outside_roots(call, identity)
    work = limits.Work(identity.settings, identity.held_to, check, is_outside, identity.own_grants)
    if excess := limits.excess(work, _defaults(call, identity)):
        what = f"A session with {excess} is wider than the host's defaults. It"
        require(call, Need("console", what))


def _defaults(call: Call, identity: Identity) -> Settings:
    """If the default agent has no sandbox, then having none is the default, for it alone."""
    now = call.services.current_config()
    defaults = config.default_settings(now)
    has_none = identity.settings.sandbox.mode == "danger-full-access"
    if has_none and identity.agent == now.defaults.agent and now.defaults.sandbox is None:
        return creation.as_honoured(call.runtime.site, replace(identity, settings=defaults))
    return defaults


def _is_outside_roots(call: Call, identity: Identity) -> bool:
    """A session may be older than `allowed_roots`. Worktrees and clones are the host's own."""
    own = call.services.config
    if own.allowed_roots is None or identity.unplaced or identity.worktree or identity.clone:
        return False
    roots = (*own.allowed_roots, *own.workspaces.values())
    return not call.runtime.machine(identity).do(facts.is_inside, identity.cwd, roots)
