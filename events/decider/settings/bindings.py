"""Which settings a conversation should be using, and which it has been proved to use."""

from __future__ import annotations

import hashlib

import msgspec
from msgspec.structs import replace

from moorage.events.decider.agent_process.types import AgentEnded, AgentLaunched, AgentReady
from moorage.events.decider.context.types import CommandBegan, CommandEnded, ContextWasReset
from moorage.events.decider.delivery.types import MessagesAccepted, MessagesMoved, MessagesRejected
from moorage.events.decider.goals.types import GoalChanged
from moorage.events.decider.imports.types import ImportQueued
from moorage.events.decider.lifecycle.types import SessionCreated
from moorage.events.decider.schema import Event, State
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
)
from moorage.events.decider.turns.types import TurnStarted
from moorage.events.model import envelope
from moorage.events.model.identity import HostDefaults
from moorage.events.model.operation import OperationSettled
from moorage.events.model.settings import Settings

# Instructions that were sent may be in the history, even if their reload then fails.
_IN_DOUBT = "?"


def revision(instructions: str) -> str:
    return hashlib.sha256(instructions.encode()).hexdigest()


def of(settings: Settings) -> Binding:
    permissions = msgspec.to_builtins([settings.approval_policy, settings.sandbox])
    return Binding(
        revision(settings.instructions) if settings.instructions else None,
        None if settings.command_env is None else envelope.digest(settings.command_env),
        settings.model_provider,
        envelope.digest(permissions),
    )


def with_defaults(own: Binding, defaults: HostDefaults) -> Binding:
    instructions = revision(defaults.instructions) if defaults.instructions else None
    env = own.command_env or defaults.command_env
    return replace(own, instructions=own.instructions or instructions, command_env=env)


def wanted(bindings: Bindings) -> Binding:
    return with_defaults((bindings.reload or bindings).own, bindings.defaults)


def effective(state: State) -> Settings:
    """What the agent is to be given. Its provider adds the host's command environment."""
    reload = state.bindings.reload
    settings = (reload and reload.settings) or state.identity.settings
    instructions = settings.instructions or state.bindings.defaults.instructions
    return replace(settings, instructions=instructions)


def owes_instructions(bindings: Bindings) -> bool:
    """An agent that takes settings in place goes by those in its history, if it has any."""
    differ = bindings.acknowledged != wanted(bindings).instructions
    return bindings.rebinds and differ and not bindings.is_blank


def is_under_way(state: State) -> bool:
    reload = state.bindings.reload
    return reload is not None and reload.step != "operate"


def is_in_force(state: State) -> bool:
    bindings = state.bindings
    if bindings.reload or state.identity.is_reviewer:
        return not is_under_way(state)
    return bindings.bound == wanted(bindings) and not owes_instructions(bindings)


def lets_input_go(state: State) -> bool:
    """Input that follows a change of settings waits for it."""
    return is_in_force(state) and bool(state.bindings.reload or not state.bindings.queue)


def evolve(bindings: Bindings, event: Event, at: int) -> Bindings:
    if bindings.reload:
        bindings = _in_reload(bindings, bindings.reload, event)
    match event:
        case SessionCreated(identity):
            return replace(bindings, own=of(identity.settings))
        case SettingsChanged(settings):
            return replace(bindings, own=of(settings))
        case DefaultsChanged(defaults):
            return replace(bindings, defaults=defaults)
        case ConfigureQueued(operation_id, patch):
            return replace(bindings, queue=(*bindings.queue, (operation_id, patch)))
        case OperationSettled(settled) if bindings.queue:
            return replace(bindings, queue=tuple(q for q in bindings.queue if q[0] != settled))
        case ReloadBegan(recovery_id, step, settings, waits_for):
            own = of(settings) if settings else bindings.own
            target = with_defaults(own, bindings.defaults)
            return replace(
                bindings, reload=Reload(recovery_id, step, own, target, settings, waits_for)
            )
        case AgentLaunched() | CommandBegan():
            return replace(bindings, opening=wanted(bindings))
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
