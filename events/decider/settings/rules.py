"""Bringing a conversation in line with its settings before an operation, without losing work.

    in place:    inspect ─▶ quiesce ─▶ detach ─▶ resume ─▶ acknowledge ─▶ operate
    by restart:             quiesce ─▶ launch ────────────────────────▶ operate

Quiescing pauses the goal and ends the turn. An agent with no process starts at `launch`.
"""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from moorage.events.decider.agent_process import rules as agent_process
from moorage.events.decider.agent_process.types import AgentEnded, ConversationMarked
from moorage.events.decider.context import rules as context
from moorage.events.decider.delivery import rules as delivery
from moorage.events.decider.goals import continuation
from moorage.events.decider.goals import rules as goals
from moorage.events.decider.lifecycle import rules as lifecycle
from moorage.events.decider.operations import rules as operations
from moorage.events.decider.schema import Draft, State
from moorage.events.decider.settings import bindings, show
from moorage.events.decider.settings.types import (
    Configure,
    ConfigureQueued,
    DefaultsChanged,
    Reload,
    ReloadBegan,
    ReloadEnded,
    ReloadStep,
    ReloadStepped,
    SettingsChanged,
)
from moorage.events.decider.turns import rules as turns
from moorage.events.model import effects, refusals
from moorage.events.model import observations as seen
from moorage.events.model.identity import HostDefaults
from moorage.events.model.refusals import Refusal
from moorage.events.model.settings import Configured, Settings
from moorage.events.model.slice import Point, Slice

MAX_QUEUED = 16

_INTACT = "The journal, the conversation and the files are intact."
_RETAINED = {
    "provider": (refusals.PROVIDER_RETAINED, "the old model provider"),
    "environment": (refusals.ENVIRONMENT_RETAINED, "the old command environment"),
}
FIXED = Refusal(
    refusals.EPHEMERAL_FIXED,
    "An ephemeral session cannot be reloaded, so its instructions and environment are fixed.",
    retryable=False,
)
BUSY = Refusal(
    refusals.SWITCH_BUSY,
    "To change the model provider, wait until the session is idle, and finish or clear its goal.",
    retryable=False,
)
OLD_HISTORY = Refusal(
    refusals.HISTORY_UNSUPPORTED,
    "This conversation has an older form of history, whose settings cannot be changed. "
    "`moorage clear` starts a fresh one, and keeps the files and the journal.",
    retryable=False,
)


def _failure(why: str) -> Refusal:
    advice = "Try again, or start afresh with `moorage clear`."
    message = f"The settings could not be applied: {why.removesuffix('.')}. {_INTACT} {advice}"
    return Refusal(refusals.RECOVERY_FAILED, message, retryable=True)


def configure(draft: Draft, command: Configure) -> Refusal | None:
    if len(draft.state.bindings.queue) >= MAX_QUEUED:
        message = f"{MAX_QUEUED} changes of this session's settings are already waiting."
        return Refusal(refusals.CAPACITY, message, retryable=True)
    if refusal := lifecycle.release_hold(draft):
        return refusal
    operations.begin(draft, command.operation, "other")
    draft.emit(ConfigureQueued(command.operation.id, command.patch))
    return None


def take_defaults(draft: Draft, given: HostDefaults) -> None:
    if given != draft.state.bindings.defaults:
        draft.emit(DefaultsChanged(given))


def react(draft: Draft) -> None:
    state, reload = draft.state, draft.state.bindings.reload
    if reload and reload.step == "operate":
        _conclude(draft, reload)
    elif reload:
        _advance(draft, reload)
    elif state.lifecycle.hold or state.process.phase == "unproved":
        for operation_id, _ in state.bindings.queue:
            operations.settle(draft, operation_id, _failure("the agent was stopped meanwhile"))
    elif state.process.phase == "ready" or (state.process.phase == "none" and state.bindings.queue):
        _begin_if_due(draft)


def _begin_if_due(draft: Draft) -> None:
    state, command = draft.state, draft.state.context.command
    if state.bindings.queue and not command and not state.imports.reading:
        operation_id, patch = state.bindings.queue[0]
        _begin_change(draft, operation_id, patch.over(state.identity.settings))
    elif state.process.phase != "ready" or state.bindings.is_in_force:
        return
    elif command:
        if (command.command, command.phase) == ("compact", "queued"):
            _begin(draft, None, command.operation_id)
    elif delivery.is_free(state) and (message := delivery.next_to_go(state)):
        if not (message.lapses and state.turns.open):
            _begin(draft, None, message.id)
    elif continuation.is_due(state):
        _begin(draft, None, None)


def _begin_change(draft: Draft, operation_id: str, settings: Settings) -> None:
    state, goal = draft.state, draft.state.goals.goal
    target = bindings.of(settings).with_defaults(state.bindings.defaults)
    switches = settings.model_provider != state.identity.settings.model_provider
    is_at_work = state.turns.open or state.delivery.attempt or (goal and goal.status != "complete")
    if target == state.bindings.wanted:
        _store(draft, operation_id, settings, reloaded=False)
    elif switches and is_at_work and not settings.ephemeral:
        operations.settle(draft, operation_id, BUSY)
    else:
        _begin(draft, settings, None)


def _store(draft: Draft, operation_id: str, settings: Settings, *, reloaded: bool) -> None:
    if settings != draft.state.identity.settings:
        draft.emit(SettingsChanged(settings))
    operations.settle(draft, operation_id, Configured(settings, reloaded))


def _begin(draft: Draft, settings: Settings | None, waits_for: str | None) -> None:
    state = draft.state
    in_place: ReloadStep = "inspect" if state.lifecycle.can.rebinds else "quiesce"
    step = "launch" if state.process.phase == "none" else in_place
    draft.emit(ReloadBegan(draft.new_id("recovery"), step, settings, waits_for))
    if state.identity.settings.ephemeral:
        _fail(draft, FIXED)
    elif not state.lifecycle.can.resume:
        cause = f"{state.identity.agent} cannot resume a conversation"
        _fail(draft, replace(_failure(cause), retryable=False))


def _advance(draft: Draft, reload: Reload) -> None:
    state, phase = draft.state, draft.state.process.phase
    if state.lifecycle.hold or phase == "unproved":
        _fail(draft, _failure("the agent was stopped meanwhile"))
    elif reload.target != state.bindings.wanted:
        _fail(draft, _failure("the host's own settings changed meanwhile"))
    elif reload.step == "launch":
        _launch(draft, reload)
    elif phase != "ready":
        _fail(draft, _failure(state.process.error or "the agent was stopped meanwhile"))
    elif reload.step == "quiesce":
        _quiesce(draft)


def _launch(draft: Draft, reload: Reload) -> None:
    state = draft.state
    if state.process.phase == "ready":
        _step(draft, "inspect" if state.lifecycle.can.rebinds else "operate")
    elif state.process.phase == "none" and state.process.error and _ends_child(draft):
        _fail(draft, _failure(state.process.error))


def _ends_child(draft: Draft) -> bool:
    return any(isinstance(event, AgentEnded) for event in draft.events)


def _quiesce(draft: Draft) -> None:
    if draft.state.goals.is_active:
        goals.set_status(draft, "paused", "recovery")
    state, turn = draft.state, draft.state.turns.open
    if turn and not turn.interrupt:
        turns.interrupt(draft, enforced=False)
    elif not (turn or state.delivery.attempt or state.delivery.lookup or state.turns.refresh_id):
        if state.lifecycle.can.rebinds:
            _step(draft, "inspect")
        else:
            agent_process.stop(draft, "rebind")
            _step(draft, "launch")


def _step(draft: Draft, step: ReloadStep) -> None:
    draft.emit(ReloadStepped(step))


def observe(draft: Draft, observation: seen.ReloadObservation) -> None:
    reload = draft.state.bindings.reload
    if reload is None or observation.step_id != _step_id(reload):
        return
    if reload.target != draft.state.bindings.wanted:
        _advance(draft, reload)
    elif isinstance(observation, seen.Inspected):
        _inspected(draft, reload, observation)
    elif observation.retained:
        code, what = _RETAINED[observation.retained]
        message = f"Another client holds the conversation open, and so has kept {what}. {_INTACT}"
        _fail(draft, Refusal(refusals.RECOVERY_FAILED, message, retryable=True, cause=code))
    elif observation.error:
        _fail(draft, _failure(observation.error))
    elif reload.step == "detach":
        _step(draft, "resume")
    else:
        owes = reload.step == "resume" and draft.state.bindings.owes_instructions
        draft.emit(ReloadStepped("acknowledge" if owes else "operate", observation.handle))


def _inspected(draft: Draft, reload: Reload, found: seen.Inspected) -> None:
    state = draft.state
    is_at_work = state.turns.open or state.delivery.attempt or found.status == "active"
    switches = reload.own.model_provider != state.bindings.own.model_provider
    if not found.can_rebind:
        _fail(draft, OLD_HISTORY)
    elif switches and is_at_work:
        _fail(draft, BUSY)
    elif state.bindings.bound == reload.target:  # it has just been opened with them
        _step(draft, "acknowledge" if state.bindings.owes_instructions else "operate")
    elif found.status == "notLoaded":
        _step(draft, "resume")
    elif reload.was_active and found.status == "active" and not state.turns.open:
        _fail(draft, _failure("the agent is at work, but names no turn to interrupt"))
    elif is_at_work:
        _step(draft, "quiesce")
        if state.turns.open is None:
            turns.refresh(draft)
    else:
        if state.goals.is_active:
            goals.set_status(draft, "paused", "recovery")
        _step(draft, "detach")


def _conclude(draft: Draft, reload: Reload) -> None:
    record_now = draft.state.lifecycle
    if reload.handle and reload.handle != record_now.handle:
        draft.emit(ConversationMarked(reload.handle, record_now.mark))
    if reload.settings:
        _store(draft, draft.state.bindings.queue[0][0], reload.settings, reloaded=True)
    if _is_waiting(draft.state, reload) and not draft.state.lifecycle.hold:
        return
    draft.emit(ReloadEnded())
    if reload.paused_goal is not None and (reload.waits_for is None or reload.succeeded):
        goals.set_status(draft, "active", "recovery")


def _is_waiting(state: State, reload: Reload) -> bool:
    command = state.context.command
    open_ids = [*(message.id for message in state.undelivered), command and command.operation_id]
    return bool(reload.waits_for) and reload.succeeded is None and reload.waits_for in open_ids


def _fail(draft: Draft, refusal: Refusal) -> None:
    """The operation does not run, and a goal does not go on as if nothing had happened."""
    state, reload = draft.state, draft.state.bindings.reload
    assert reload is not None
    draft.emit(ReloadEnded(refusal))
    if (
        reload.settings
        and state.bindings.opening == reload.target
        and (reload.step == "launch" or state.bindings.bound == reload.target)
    ):
        agent_process.stop(draft, "rebind")  # it was started with settings that are not stored
    command = state.context.command
    if reload.settings:
        operations.settle(draft, state.bindings.queue[0][0], refusal)
        return
    if command and command.operation_id == reload.waits_for:
        context.end(draft, refusal)
    elif reload.waits_for and state.lifecycle.hold != "shutdown":
        for message_id in delivery.withdraw_waiting(draft, refusal.message):
            if any(each.id == message_id and each.kind == "send" for each in state.operations):
                operations.settle(draft, message_id, refusal)
    if draft.state.goals.is_active and not state.lifecycle.hold:
        goals.set_status(
            draft, "paused" if refusal.retryable else "blocked", "host", refusal.message
        )


def _step_id(reload: Reload) -> str:
    return f"{reload.id}:{reload.steps}"


def pending(state: State) -> Iterator[effects.Effect]:
    reload = state.bindings.reload
    if reload is None or reload.step == "operate":
        return
    yield effects.Timer(f"deadline:{reload.id}", "recovery")
    if reload.step not in ("launch", "quiesce") and state.process.phase == "ready":
        opening = agent_process.open_effect(state, _step_id(reload), resume=True)
        opening = replace(opening, handle=reload.handle or opening.handle)
        yield effects.Rebind(_step_id(reload), reload.step, opening)


def on_timer(draft: Draft, timer: effects.Timer) -> None:
    _fail(draft, _failure("the agent did not take them in time"))


def gate(state: State, point: Point) -> str | None:
    own = state.bindings
    waits = not own.lets_input_go if point == "turn" else point == "idle" and own.reload
    return "its settings to be applied" if waits else None


SLICE = Slice[State](
    "bindings",
    bindings.evolve,
    inputs={Configure: configure, HostDefaults: take_defaults, seen.ReloadObservation: observe},
    react=react,
    pending=pending,
    on_timer=on_timer,
    gate=gate,
    show=show.SHOW,
)
