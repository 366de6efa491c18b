"""The root decider: routes an input to its slice, then lets every slice react, in one commit."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Iterable
from typing import Any

from msgspec.structs import replace

from moorage.events.decider.agent_process import rules as agent_process
from moorage.events.decider.agent_process.types import Observed
from moorage.events.decider.approvals import rules as approvals
from moorage.events.decider.approvals.types import Respond
from moorage.events.decider.context import rules as context
from moorage.events.decider.context.types import ResetContext, UsageCounted
from moorage.events.decider.delivery import rules as delivery
from moorage.events.decider.delivery.types import Send
from moorage.events.decider.goals import continuation
from moorage.events.decider.goals import rules as goals
from moorage.events.decider.goals.types import ChangeGoal, Checked
from moorage.events.decider.guardian import as_reviewer, denials
from moorage.events.decider.guardian import rules as guardian
from moorage.events.decider.guardian.types import (
    AskReview,
    Assessed,
    Briefed,
    Consult,
    Dismiss,
    Dismissed,
    OverrideDenial,
)
from moorage.events.decider.imports import rules as imports
from moorage.events.decider.imports.types import (
    HandOff,
    ImportFile,
    PickUp,
    TranscriptEnded,
    TranscriptRead,
)
from moorage.events.decider.injected_items import rules as injected_items
from moorage.events.decider.injected_items.types import Inject, Trial
from moorage.events.decider.lifecycle import rules as lifecycle
from moorage.events.decider.lifecycle.types import (
    Close,
    Create,
    Ensure,
    HostStarted,
    HostStopping,
    Restored,
    SetOption,
    SetTitle,
    Unarchive,
)
from moorage.events.decider.operations import rules as operations
from moorage.events.decider.output import rules as output
from moorage.events.decider.output.types import (
    MessageWritten,
    OutputAppended,
    OutputEvent,
    TextAppended,
    only_append,
)
from moorage.events.decider.schema import Command, Commit, Event, Input, Mutation, State
from moorage.events.decider.settings import bindings
from moorage.events.decider.settings import rules as settings
from moorage.events.decider.settings.types import Configure, DefaultsChanged
from moorage.events.decider.tool_calls import rules as tool_calls
from moorage.events.decider.tool_calls.types import ToolReturned
from moorage.events.decider.turns import rules as turns
from moorage.events.decider.turns.types import Cancel
from moorage.events.draft import Draft
from moorage.events.model import effects, refusals
from moorage.events.model import observations as seen
from moorage.events.model.conversation import conversation_id
from moorage.events.model.effects import TimerFired
from moorage.events.model.identity import HostDefaults
from moorage.events.model.refusals import Refusal

# What a dead child left open is settled before `child` may start the next one.
REACTIONS = (
    turns.react,
    context.react,
    guardian.react,
    as_reviewer.react,
    settings.react,
    continuation.react,
    tool_calls.react,
    delivery.react,
    operations.react,
    agent_process.react,
    lifecycle.react,
)
TIMER_OWNERS = (
    (agent_process.pending, agent_process.on_timer),
    (turns.pending, turns.on_timer),
    (delivery.pending, delivery.on_timer),
    (context.pending, context.on_timer),
    (guardian.pending, guardian.on_timer),
    (continuation.pending, continuation.on_timer),
    (settings.pending, settings.on_timer),
)
SLICES: dict[str, Callable[[Any, Event, int], Any]] = {
    "lifecycle": lifecycle.evolve,
    "process": agent_process.evolve,
    "delivery": delivery.evolve,
    "turns": turns.evolve,
    "work": output.evolve,
    "approvals": approvals.evolve,
    "context": context.evolve,
    "imports": imports.evolve,
    "guardian": guardian.evolve,
    "denials": denials.evolve,
    "duty": as_reviewer.evolve,
    "goals": goals.evolve,
    "bindings": bindings.evolve,
    "calls": tool_calls.evolve,
    "operations": operations.evolve,
}
MAX_REACTION_ROUNDS = 64


def decide(state: State, given: Input, now_ms: int) -> tuple[Event, ...] | Refusal:
    draft = Draft(state, now_ms, evolve)
    if refusal := _admit(state, given) or _route(draft, given):
        return refusal
    if only_append(draft.events):  # nearly every commit; no slice reacts to such
        return tuple(draft.events)
    for _ in range(MAX_REACTION_ROUNDS):
        count = len(draft.events)
        for react in REACTIONS if count else ():
            react(draft)
        if len(draft.events) == count:
            return tuple(draft.events)
    raise AssertionError(f"the reactions to {type(given).__name__} do not come to rest")


def _admit(state: State, given: Input) -> Refusal | None:
    if isinstance(given, Command) and (refusal := as_reviewer.guard(state, given)):
        return refusal
    if isinstance(given, Create):
        return _admit_creation(state, given)
    if isinstance(given, ImportFile) and not state.lifecycle.deleting:
        return None  # it names no child, so no fence can be stale
    if not isinstance(given, Command) or isinstance(given, Trial):
        return None
    if not state.exists or (state.lifecycle.deleting and not isinstance(given, Close)):
        return Refusal(refusals.NOT_FOUND, "There is no such session.")
    if not isinstance(given, Mutation):
        return None
    fence = state.process.fence
    is_an_agents = isinstance(given, Send) and given.delegation  # which knows of no fence
    if given.operation.expected_fence != fence and not is_an_agents:
        return Refusal(refusals.STALE_FENCE, f"The fence is now {fence}.", current_fence=fence)
    if state.lifecycle.archived:
        return Refusal(refusals.INVALID, "The session is archived. Unarchive it first.")
    if state.process.delay and isinstance(given, ResetContext | Ensure):
        return refusals.delayed(state.process.delay)  # which are answered only once they are done
    return None


def _admit_creation(state: State, command: Create) -> Refusal | None:
    if state.lifecycle.identity is not None and not _resumes_import(state, command):
        return Refusal(refusals.CONFLICT, f"Session {state.identity.session_id} already exists.")
    if command.operation.expected_fence is not None:
        return Refusal(refusals.INVALID, "To create a session, expectedRuntimeFence must be null.")
    return None


def _resumes_import(state: State, command: Create) -> bool:
    """A session that only holds an imported journal may be created on the same conversation."""
    if not (state.exists and state.lifecycle.handle and command.resume_from):
        return False
    is_idle = state.process.fence == 0 and not (state.imports.reading or state.lifecycle.archived)
    return is_idle and conversation_id(state.lifecycle.handle) == conversation_id(
        command.resume_from
    )


def _route(draft: Draft, given: Input) -> Refusal | None:
    match given:
        case Observed(fence, _, observations):
            for observation in observations:
                if fence == draft.state.process.fence and draft.state.process.phase != "none":
                    _observe(draft, observation)
        case TimerFired(timer_id):
            _fire(draft, timer_id)
        case Create():
            if refusal := lifecycle.create(draft, given):
                return refusal
            if given.resume_from:
                imports.adopt(draft, given.resume_from)
            if given.prompt:
                delivery.delegate(draft, given.operation.id, *given.prompt)
        case ImportFile():
            return imports.begin(draft, given)
        case HandOff():
            return imports.hand_off(draft, given)
        case PickUp():
            imports.pick_up(draft)
        case TranscriptRead() | TranscriptEnded():
            imports.take(draft, given)
        case Ensure():
            return lifecycle.ensure(draft, given)
        case Send():
            if given.delegation is None:
                approvals.drop_unawaited(draft)
            return delivery.send(draft, given)
        case Respond():
            if given.option_id == "cancel" and given.kind == "approval":
                goals.hold(draft)
            return approvals.respond(draft, given)
        case Cancel():
            if turns.is_stopped_by(draft.state, given):
                goals.hold(draft)
            turns.cancel(draft, given)
        case ChangeGoal():
            return goals.change(draft, given)
        case Configure():
            return settings.configure(draft, given)
        case HostDefaults() if given != draft.state.bindings.defaults:
            draft.emit(DefaultsChanged(given))
        case Checked():
            tool_calls.checked(draft, given)
        case ToolReturned():
            tool_calls.returned(draft, given)
        case SetOption():
            return lifecycle.set_option(draft, given)
        case ResetContext():
            return context.reset(draft, given)
        case OverrideDenial():
            return denials.override(draft, given)
        case Inject():
            return injected_items.inject(draft, given)
        case AskReview():
            return guardian.ask(draft, given)
        case Trial():
            return injected_items.trial(draft, given)
        case Briefed() | Assessed() | Dismissed():
            guardian.take(draft, given)
        case Consult():
            return as_reviewer.consult(draft, given)
        case Dismiss():
            as_reviewer.dismiss(draft, given)
        case SetTitle():
            lifecycle.set_title(draft, given)
        case Close():
            return lifecycle.close(draft, given)
        case Unarchive():
            lifecycle.unarchive(draft)
        case HostStopping():
            lifecycle.host_stopping(draft)
        case HostStarted(after):
            lifecycle.host_started(draft, after)
            continuation.host_started(draft)
        case Restored(epoch):
            lifecycle.restored(draft, epoch)
    return None


def _observe(draft: Draft, observation: seen.Observation) -> None:
    if isinstance(observation, seen.OutputObservation):
        output.observe(draft, observation)
    elif isinstance(observation, seen.TurnObservation):
        turns.observe(draft, observation)
    elif isinstance(observation, seen.DeliveryObservation):
        delivery.observe(draft, observation)
    elif isinstance(observation, seen.PromptObservation):
        approvals.observe(draft, observation)
    elif isinstance(observation, seen.ContextObservation):
        context.observe(draft, observation)
    elif isinstance(observation, seen.CallObservation):
        tool_calls.observe(draft, observation)
    elif isinstance(observation, seen.ReloadObservation):
        settings.observe(draft, observation)
    else:
        agent_process.observe(draft, observation)


def _fire(draft: Draft, timer_id: str) -> None:
    """A timer that is no longer owed does nothing."""
    for owed, on_timer in TIMER_OWNERS:
        for effect in owed(draft.state):
            if isinstance(effect, effects.Timer) and effect.id == timer_id:
                on_timer(draft, effect)
                return


def evolve(state: State, event: Event, at: int) -> State:
    if type(event) is TextAppended:
        grown = turns.with_text(state.turns, event)
        return state if grown is state.turns else replace(state, turns=grown)
    for name, evolve_slice in _slices_for(type(event)):
        before = getattr(state, name)
        if (after := evolve_slice(before, event, at)) is not before:
            state = replace(state, **{name: after})
    return state


@functools.cache
def _slices_for(kind: type[Event]) -> tuple[tuple[str, Callable[[Any, Event, int], Any]], ...]:
    """The agent's own work is nearly all of a log, and concerns few slices."""
    names: Collection[str] = SLICES
    if kind is OutputAppended:
        names = ()
    elif kind is MessageWritten:
        names = ("turns",)
    elif issubclass(kind, OutputEvent):
        names = ("turns", "work", "goals", "calls")
    elif kind is UsageCounted:
        names = ("turns", "context", "goals")
    return tuple((name, SLICES[name]) for name in names)


def fold(state: State, commit: Commit) -> State:
    return fold_all(state, (commit,))


def fold_all(state: State, commits: Iterable[Commit]) -> State:
    position, active_at = state.position, state.active_at
    for commit in commits:
        position, at = commit.position, commit.at
        for event in commit.events:
            state = evolve(state, event, at)
        # A goal's clock has been set by a start of the host, so that counts for a session with one.
        if type(commit.input) is not HostStarted or state.goals.is_active:
            active_at = at
    return replace(state, position=position, active_at=active_at)


def pending(state: State) -> tuple[effects.Effect, ...]:
    """Every effect still owed. Recovery is nothing more than starting these."""
    if state.lifecycle.erased:
        return ()
    slices = (
        agent_process,
        delivery,
        approvals,
        tool_calls,
        turns,
        context,
        imports,
        guardian,
        continuation,
        settings,
    )
    return tuple(effect for part in slices for effect in part.pending(state))
