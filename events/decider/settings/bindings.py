"""Which settings a conversation should be using, and which it has been proved to use."""

from __future__ import annotations

import hashlib

import msgspec
from msgspec.structs import replace

from moorage.events import facts
from moorage.events.decider.schema import Binding, Bindings, Recovery, State
from moorage.events.inputs import HostDefaults
from moorage.events.model import envelope
from moorage.events.model.shapes import Settings

# Instructions that were sent may be in the history, even if their recovery then fails.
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
    return with_defaults((bindings.recovery or bindings).own, bindings.defaults)


def effective(state: State) -> Settings:
    """What the agent is to be given. Its provider adds the host's command environment."""
    recovery = state.bindings.recovery
    settings = (recovery and recovery.settings) or state.identity.settings
    instructions = settings.instructions or state.bindings.defaults.instructions
    return replace(settings, instructions=instructions)


def owes_instructions(bindings: Bindings) -> bool:
    """An agent that takes settings in place goes by those in its history, if it has any."""
    differ = bindings.acknowledged != wanted(bindings).instructions
    return bindings.rebinds and differ and not bindings.is_blank


def is_under_way(state: State) -> bool:
    recovery = state.bindings.recovery
    return recovery is not None and recovery.step != "operate"


def is_in_force(state: State) -> bool:
    bindings = state.bindings
    if bindings.recovery or state.identity.is_reviewer:
        return not is_under_way(state)
    return bindings.bound == wanted(bindings) and not owes_instructions(bindings)


def lets_input_go(state: State) -> bool:
    """Input that follows a change of settings waits for it."""
    return is_in_force(state) and bool(state.bindings.recovery or not state.bindings.queue)


def evolve(bindings: Bindings, event: facts.Event, at: int) -> Bindings:
    if bindings.recovery:
        bindings = _in_recovery(bindings, bindings.recovery, event)
    match event:
        case facts.SessionCreated(identity):
            return replace(bindings, own=of(identity.settings))
        case facts.SettingsChanged(settings):
            return replace(bindings, own=of(settings))
        case facts.DefaultsChanged(defaults):
            return replace(bindings, defaults=defaults)
        case facts.ConfigureQueued(operation_id, patch):
            return replace(bindings, queue=(*bindings.queue, (operation_id, patch)))
        case facts.OperationSettled(settled) if bindings.queue:
            return replace(bindings, queue=tuple(q for q in bindings.queue if q[0] != settled))
        case facts.RecoveryBegan(recovery_id, step, settings, waits_for):
            own = of(settings) if settings else bindings.own
            target = with_defaults(own, bindings.defaults)
            return replace(
                bindings, recovery=Recovery(recovery_id, step, own, target, settings, waits_for)
            )
        case facts.ChildLaunched() | facts.CommandBegan():
            return replace(bindings, opening=wanted(bindings))
        case facts.ChildReady(capabilities=can):
            return replace(bindings, bound=bindings.opening, rebinds=can.rebinds)
        case facts.ChildEnded():
            return replace(bindings, bound=None)
        case facts.ContextWasReset(reset=reset) if reset.kind == "clear":
            bound = bindings.opening if bindings.rebinds else bindings.bound
            return replace(bindings, bound=bound, is_blank=True)
        case facts.TurnStarted() if bindings.is_blank:
            first = bindings.bound.instructions if bindings.bound else None
            return replace(bindings, is_blank=False, acknowledged=first)
        case facts.ImportQueued(copy=copy) if copy is None or copy.point:
            return replace(bindings, is_blank=False)
    return bindings


def _in_recovery(bindings: Bindings, recovery: Recovery, event: facts.Event) -> Bindings:
    match event:
        case facts.RecoveryStepped(step, handle):
            was_active = recovery.was_active or step == "quiesce"
            recovery = replace(recovery, step=step, steps=recovery.steps + 1, was_active=was_active)
            recovery = replace(recovery, handle=handle or recovery.handle)
            if step == "operate":
                target = recovery.target
                bindings = replace(bindings, bound=target, acknowledged=target.instructions)
            elif step == "detach":
                bindings = replace(bindings, bound=None)
            elif step == "acknowledge":
                bindings = replace(bindings, acknowledged=_IN_DOUBT)
        case facts.RecoveryEnded(refusal):
            is_lost = refusal is not None and bool(refusal.retryable)
            return replace(bindings, recovery=None, bound=None if is_lost else bindings.bound)
        case facts.GoalChanged(goal=goal, by=by):
            is_ours = goal is not None and by == "recovery"
            recovery = replace(recovery, paused_goal=goal.updated_at if goal and is_ours else None)
        case _ if recovery.step == "operate" and recovery.succeeded is None:
            recovery = replace(recovery, succeeded=_outcome(recovery.waits_for, event))
    return replace(bindings, recovery=recovery)


def _outcome(waits_for: str | None, event: facts.Event) -> bool | None:
    match event:
        case facts.MessagesAccepted(ids) if waits_for in ids:
            return True
        case facts.MessagesRejected(ids) | facts.MessagesMoved(ids, "unconfirmed"):
            return False if waits_for in ids else None
        case facts.ContextWasReset(reset=reset) if reset.trigger == "manual":
            return True
        case facts.CommandEnded():
            return False
    return None
