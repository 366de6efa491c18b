"""Bringing a conversation in line with its settings before an operation, without losing work.

    in place:    inspect ─▶ quiesce ─▶ detach ─▶ resume ─▶ acknowledge ─▶ operate
    by restart:             quiesce ─▶ launch ────────────────────────▶ operate

Quiescing pauses the goal and ends the turn. An agent with no process starts at `launch`.
"""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from moorage.events import facts, inputs
from moorage.events.decider.agent_process import rules as agent_process
from moorage.events.decider.context import rules as context
from moorage.events.decider.delivery import rules as delivery
from moorage.events.decider.goals import continuation
from moorage.events.decider.goals import rules as goals
from moorage.events.decider.lifecycle import rules as lifecycle
from moorage.events.decider.operations import rules as operations
from moorage.events.decider.schema import Recovery, State
from moorage.events.decider.settings import bindings
from moorage.events.decider.turns import rules as turns
from moorage.events.draft import Draft
from moorage.events.model import effects, refusals
from moorage.events.model import observations as seen
from moorage.events.model.refusals import Refusal
from moorage.events.model.shapes import Configured, Settings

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


def configure(draft: Draft, command: inputs.Configure) -> Refusal | None:
    if len(draft.state.bindings.queue) >= MAX_QUEUED:
        message = f"{MAX_QUEUED} changes of this session's settings are already waiting."
        return Refusal(refusals.CAPACITY, message, retryable=True)
    if refusal := lifecycle.release_hold(draft):
        return refusal
    operations.begin(draft, command.operation, "other")
    draft.emit(facts.ConfigureQueued(command.operation.id, command.patch))
    return None


def react(draft: Draft) -> None:
    state, recovery = draft.state, draft.state.bindings.recovery
    if recovery and recovery.step == "operate":
        _conclude(draft, recovery)
    elif recovery:
        _advance(draft, recovery)
    elif state.record.hold or state.child.phase == "unproved":
        for operation_id, _ in state.bindings.queue:
            operations.settle(draft, operation_id, _failure("the agent was stopped meanwhile"))
    elif state.child.phase == "ready" or (state.child.phase == "none" and state.bindings.queue):
        _begin_if_due(draft)


def _begin_if_due(draft: Draft) -> None:
    state, command = draft.state, draft.state.context.command
    if state.bindings.queue and not command and not state.past.reading:
        operation_id, patch = state.bindings.queue[0]
        _begin_change(draft, operation_id, patch.over(state.identity.settings))
    elif state.child.phase != "ready" or bindings.is_in_force(state):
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
    target = bindings.with_defaults(bindings.of(settings), state.bindings.defaults)
    switches = settings.model_provider != state.identity.settings.model_provider
    is_at_work = state.turns.open or state.delivery.attempt or (goal and goal.status != "complete")
    if target == bindings.wanted(state.bindings):
        _store(draft, operation_id, settings, reloaded=False)
    elif switches and is_at_work and not settings.ephemeral:
        operations.settle(draft, operation_id, BUSY)
    else:
        _begin(draft, settings, None)


def _store(draft: Draft, operation_id: str, settings: Settings, *, reloaded: bool) -> None:
    if settings != draft.state.identity.settings:
        draft.emit(facts.SettingsChanged(settings))
    operations.settle(draft, operation_id, Configured(settings, reloaded))


def _begin(draft: Draft, settings: Settings | None, waits_for: str | None) -> None:
    state = draft.state
    in_place: facts.RecoveryStep = "inspect" if state.record.can.rebinds else "quiesce"
    step = "launch" if state.child.phase == "none" else in_place
    draft.emit(facts.RecoveryBegan(draft.new_id("recovery"), step, settings, waits_for))
    if state.identity.settings.ephemeral:
        _fail(draft, FIXED)
    elif not state.record.can.resume:
        cause = f"{state.identity.agent} cannot resume a conversation"
        _fail(draft, replace(_failure(cause), retryable=False))


def _advance(draft: Draft, recovery: Recovery) -> None:
    state, phase = draft.state, draft.state.child.phase
    if state.record.hold or phase == "unproved":
        _fail(draft, _failure("the agent was stopped meanwhile"))
    elif recovery.target != bindings.wanted(state.bindings):
        _fail(draft, _failure("the host's own settings changed meanwhile"))
    elif recovery.step == "launch":
        _launch(draft, recovery)
    elif phase != "ready":
        _fail(draft, _failure(state.child.error or "the agent was stopped meanwhile"))
    elif recovery.step == "quiesce":
        _quiesce(draft)


def _launch(draft: Draft, recovery: Recovery) -> None:
    state = draft.state
    if state.child.phase == "ready":
        _step(draft, "inspect" if state.record.can.rebinds else "operate")
    elif state.child.phase == "none" and state.child.error and _ends_child(draft):
        _fail(draft, _failure(state.child.error))


def _ends_child(draft: Draft) -> bool:
    return any(isinstance(event, facts.ChildEnded) for event in draft.events)


def _quiesce(draft: Draft) -> None:
    if draft.state.goals.is_active:
        goals.set_status(draft, "paused", "recovery")
    state, turn = draft.state, draft.state.turns.open
    if turn and not turn.interrupt:
        turns.interrupt(draft, enforced=False)
    elif not (turn or state.delivery.attempt or state.delivery.lookup or state.turns.refresh_id):
        if state.record.can.rebinds:
            _step(draft, "inspect")
        else:
            agent_process.stop(draft, "rebind")
            _step(draft, "launch")


def _step(draft: Draft, step: facts.RecoveryStep) -> None:
    draft.emit(facts.RecoveryStepped(step))


def observe(draft: Draft, observation: seen.RecoveryObservation) -> None:
    recovery = draft.state.bindings.recovery
    if recovery is None or observation.step_id != _step_id(recovery):
        return
    if recovery.target != bindings.wanted(draft.state.bindings):
        _advance(draft, recovery)
    elif isinstance(observation, seen.Inspected):
        _inspected(draft, recovery, observation)
    elif observation.retained:
        code, what = _RETAINED[observation.retained]
        message = f"Another client holds the conversation open, and so has kept {what}. {_INTACT}"
        _fail(draft, Refusal(refusals.RECOVERY_FAILED, message, retryable=True, cause=code))
    elif observation.error:
        _fail(draft, _failure(observation.error))
    elif recovery.step == "detach":
        _step(draft, "resume")
    else:
        owes = recovery.step == "resume" and bindings.owes_instructions(draft.state.bindings)
        draft.emit(facts.RecoveryStepped("acknowledge" if owes else "operate", observation.handle))


def _inspected(draft: Draft, recovery: Recovery, found: seen.Inspected) -> None:
    state = draft.state
    is_at_work = state.turns.open or state.delivery.attempt or found.status == "active"
    switches = recovery.own.model_provider != state.bindings.own.model_provider
    if not found.can_rebind:
        _fail(draft, OLD_HISTORY)
    elif switches and is_at_work:
        _fail(draft, BUSY)
    elif state.bindings.bound == recovery.target:  # it has just been opened with them
        _step(draft, "acknowledge" if bindings.owes_instructions(state.bindings) else "operate")
    elif found.status == "notLoaded":
        _step(draft, "resume")
    elif recovery.was_active and found.status == "active" and not state.turns.open:
        _fail(draft, _failure("the agent is at work, but names no turn to interrupt"))
    elif is_at_work:
        _step(draft, "quiesce")
        if state.turns.open is None:
            turns.refresh(draft)
    else:
        if state.goals.is_active:
            goals.set_status(draft, "paused", "recovery")
        _step(draft, "detach")


def _conclude(draft: Draft, recovery: Recovery) -> None:
    record_now = draft.state.record
    if recovery.handle and recovery.handle != record_now.handle:
        draft.emit(facts.ConversationMarked(recovery.handle, record_now.mark))
    if recovery.settings:
        _store(draft, draft.state.bindings.queue[0][0], recovery.settings, reloaded=True)
    if _is_waiting(draft.state, recovery) and not draft.state.record.hold:
        return
    draft.emit(facts.RecoveryEnded())
    if recovery.paused_goal is not None and (recovery.waits_for is None or recovery.succeeded):
        goals.set_status(draft, "active", "recovery")


def _is_waiting(state: State, recovery: Recovery) -> bool:
    command = state.context.command
    open_ids = [*(message.id for message in state.undelivered), command and command.operation_id]
    return (
        bool(recovery.waits_for) and recovery.succeeded is None and recovery.waits_for in open_ids
    )


def _fail(draft: Draft, refusal: Refusal) -> None:
    """The operation does not run, and a goal does not go on as if nothing had happened."""
    state, recovery = draft.state, draft.state.bindings.recovery
    assert recovery is not None
    draft.emit(facts.RecoveryEnded(refusal))
    if (
        recovery.settings
        and state.bindings.opening == recovery.target
        and (recovery.step == "launch" or state.bindings.bound == recovery.target)
    ):
        agent_process.stop(draft, "rebind")  # it was started with settings that are not stored
    command = state.context.command
    if recovery.settings:
        operations.settle(draft, state.bindings.queue[0][0], refusal)
        return
    if command and command.operation_id == recovery.waits_for:
        context.end(draft, refusal)
    elif recovery.waits_for and state.record.hold != "shutdown":
        for message_id in delivery.withdraw_waiting(draft, refusal.message):
            if any(each.id == message_id and each.kind == "send" for each in state.operations):
                operations.settle(draft, message_id, refusal)
    if draft.state.goals.is_active and not state.record.hold:
        goals.set_status(
            draft, "paused" if refusal.retryable else "blocked", "host", refusal.message
        )


def _step_id(recovery: Recovery) -> str:
    return f"{recovery.id}:{recovery.steps}"


def pending(state: State) -> Iterator[effects.Effect]:
    recovery = state.bindings.recovery
    if recovery is None or recovery.step == "operate":
        return
    yield effects.Timer(f"deadline:{recovery.id}", "recovery")
    if recovery.step not in ("launch", "quiesce") and state.child.phase == "ready":
        opening = agent_process.open_effect(state, _step_id(recovery), resume=True)
        opening = replace(opening, handle=recovery.handle or opening.handle)
        yield effects.Rebind(_step_id(recovery), recovery.step, opening)


def on_timer(draft: Draft, timer: effects.Timer) -> None:
    _fail(draft, _failure("the agent did not take them in time"))
