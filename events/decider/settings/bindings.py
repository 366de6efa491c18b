"""Which settings a conversation should be using, and which it has been proved to use."""

from __future__ import annotations

import msgspec
from msgspec.structs import replace

from moorage.events.decider.agent_process.types import AgentEnded, AgentLaunched, AgentReady
from moorage.events.decider.context.types import CommandBegan, CommandEnded, ContextWasReset
from moorage.events.decider.delivery.types import MessagesAccepted, MessagesMoved, MessagesRejected
from moorage.events.decider.fallback.types import AgentReplaced
from moorage.events.decider.goals.types import GoalChanged
from moorage.events.decider.imports.types import ImportQueued
from moorage.events.decider.lifecycle.types import SessionCreated
from moorage.events.decider.schema import Event
from moorage.events.decider.settings.types import (
    Binding,
    Bindings,
    ConfigureQueued,
    DefaultsChanged,
    Reload,
    ReloadBegan,
    ReloadEnded,
    ReloadStepped,
    SettingsChanged,
    revision,
)
from moorage.events.decider.turns.types import TurnStarted
from moorage.events.model import envelope
from moorage.events.model.operation import OperationSettled
from moorage.events.model.settings import Settings

# Instructions that were sent may be in the history, even if their reload then fails.
_IN_DOUBT = "?"


def of(settings: Settings) -> Binding:
    permissions = msgspec.to_builtins([settings.approval_policy, settings.sandbox])
    return Binding(
        revision(settings.instructions) if settings.instructions else None,
        None if settings.command_env is None else envelope.digest(settings.command_env),
        settings.model_provider,
        envelope.digest(permissions),
    )


def evolve(bindings: Bindings, event: Event, at: int) -> Bindings:
    if bindings.reload:
        bindings = _in_reload(bindings, bindings.reload, event)
    match event:
        case SessionCreated(identity):
            return replace(bindings, own=of(identity.settings), is_fixed=identity.is_reviewer)
        case SettingsChanged(settings):
            return replace(bindings, own=of(settings))
        case AgentReplaced(by=successor):
            return replace(bindings, own=of(successor.settings), is_blank=True, acknowledged=None)
        case DefaultsChanged(defaults):
            return replace(bindings, defaults=defaults)
        case ConfigureQueued(operation_id, patch):
            return replace(bindings, queue=(*bindings.queue, (operation_id, patch)))
        case OperationSettled(settled) if bindings.queue:
            return replace(bindings, queue=tuple(q for q in bindings.queue if q[0] != settled))
        case ReloadBegan(recovery_id, step, settings, waits_for):
            own = of(settings) if settings else bindings.own
            target = own.with_defaults(bindings.defaults)
            return replace(
                bindings, reload=Reload(recovery_id, step, own, target, settings, waits_for)
            )
        case AgentLaunched() | CommandBegan():
            return replace(bindings, opening=bindings.wanted)
        case AgentReady(capabilities=can):
            return replace(bindings, bound=bindings.opening, rebinds=can.rebinds)
        case AgentEnded():
            return replace(bindings, bound=None)
        case ContextWasReset(reset=reset) if reset.kind == "clear":
            bound = bindings.opening if bindings.rebinds else bindings.bound
            return replace(bindings, bound=bound, is_blank=True)
        case TurnStarted() if bindings.is_blank:
            first = bindings.bound.instructions if bindings.bound else None
            return replace(bindings, is_blank=False, acknowledged=first)
        case ImportQueued(copy=copy) if copy is None or copy.point:
            return replace(bindings, is_blank=False)
    return bindings


def _in_reload(bindings: Bindings, reload: Reload, event: Event) -> Bindings:
    match event:
        case ReloadStepped(step, handle):
            was_active = reload.was_active or step == "quiesce"
            reload = replace(reload, step=step, steps=reload.steps + 1, was_active=was_active)
            reload = replace(reload, handle=handle or reload.handle)
            if step == "operate":
                target = reload.target
                bindings = replace(bindings, bound=target, acknowledged=target.instructions)
            elif step == "detach":
                bindings = replace(bindings, bound=None)
            elif step == "acknowledge":
                bindings = replace(bindings, acknowledged=_IN_DOUBT)
        case ReloadEnded(refusal):
            is_lost = refusal is not None and bool(refusal.retryable)
            return replace(bindings, reload=None, bound=None if is_lost else bindings.bound)
        case GoalChanged(goal=goal, by=by):
            is_ours = goal is not None and by == "recovery"
            reload = replace(reload, paused_goal=goal.updated_at if goal and is_ours else None)
        case _ if reload.step == "operate" and reload.succeeded is None:
            reload = replace(reload, succeeded=_outcome(reload.waits_for, event))
    return replace(bindings, reload=reload)


def _outcome(waits_for: str | None, event: Event) -> bool | None:
    match event:
        case MessagesAccepted(ids) if waits_for in ids:
            return True
        case MessagesRejected(ids) | MessagesMoved(ids, "unconfirmed"):
            return False if waits_for in ids else None
        case ContextWasReset(reset=reset) if reset.trigger == "manual":
            return True
        case CommandEnded():
            return False
    return None


def new_instructions(text: str | None) -> str:
    if text is None:
        return "The host withdraws its earlier instructions. All other instructions still hold."
    lead = "These supersede the host's earlier instructions, and no other instructions."
    return f"{lead}\n\n{text}"
