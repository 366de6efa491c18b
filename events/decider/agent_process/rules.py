"""The agent's process: at most one at a time, started when there is work and stopped when idle."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from moorage.events.decider.agent_process import show
from moorage.events.decider.agent_process.briefing import launch_context
from moorage.events.decider.agent_process.types import (
    AgentDelayed,
    AgentEnded,
    AgentLaunched,
    AgentProcess,
    AgentReady,
    AgentSpawned,
    AgentStopRequested,
    AgentUnproved,
    BackgroundChanged,
    BackoffElapsed,
    CapabilitiesChanged,
    ConversationMarked,
    Observed,
    RestartsAbandoned,
    StopReason,
    SubagentsStopRequested,
)
from moorage.events.decider.operations import rules as operations
from moorage.events.decider.schema import Draft, Event, State
from moorage.events.decider.turns.types import TurnEnded, TurnStarted
from moorage.events.model import effects, refusals
from moorage.events.model import observations as seen
from moorage.events.model.conversation import conversation_id
from moorage.events.model.refusals import Refusal
from moorage.events.model.slice import Slice

MAX_FAILURES_IN_A_ROW = 5

STILL_STOPPING = Refusal(
    refusals.RECONCILING, "The previous agent is still being stopped.", retryable=True
)


def stop(
    draft: Draft, reason: StopReason, cause: str | None = None, *, lasting: bool = False
) -> None:
    if draft.state.process.phase in ("starting", "ready"):
        draft.emit(AgentStopRequested(reason, cause, lasting))


def stop_subagents(draft: Draft) -> None:
    """If they do not stop in time, that costs the agent its process."""
    own = draft.state.process
    if own.phase == "ready" and own.awaited and not own.stopping_subagents:
        draft.emit(SubagentsStopRequested(draft.new_id("subagents")))


def take(draft: Draft, given: Observed) -> None:
    """What an earlier agent said comes too late."""
    for observation in given.observations:
        if given.fence == draft.state.process.fence and draft.state.process.phase != "none":
            draft.route(observation)


def observe(draft: Draft, observation: seen.ProcessObservation) -> None:
    own, life = draft.state.process, draft.state.lifecycle
    match observation:
        case seen.Delayed(delay) if delay != own.delay:
            draft.emit(AgentDelayed(delay))
        case seen.Spawned(pid, started_at) if own.pid is None:
            draft.emit(AgentSpawned(pid, started_at))
        case seen.Ready(handle, models, default, capabilities) if own.phase == "starting":
            changed = models if models != life.models else None
            draft.emit(AgentReady(handle, changed, default, capabilities))
        case seen.Declared(capabilities) if capabilities != life.capabilities:
            draft.emit(CapabilitiesChanged(capabilities))
        case seen.Marked(handle, mark) if (handle, mark) != (life.handle, life.mark):
            draft.emit(ConversationMarked(handle, mark))
        case seen.Background(live, awaited) if (live, awaited) != (own.background, own.awaited):
            draft.emit(BackgroundChanged(live, awaited))
        case seen.LaunchFailed(cause, lasting):
            stop(draft, "fault", cause, lasting=lasting)
        case seen.Unproved(cause) if own.phase != "unproved":
            draft.emit(AgentUnproved(cause))
        case seen.Gone(cause, was_seen, lasting):
            if own.stop_reason is None:
                draft.emit(AgentEnded(cause, was_seen, lasting))
            elif own.stop_reason == "fault":
                draft.emit(AgentEnded(own.error, lasting=own.lasting))
            else:
                draft.emit(AgentEnded(None))


def has_given_up(own: AgentProcess) -> bool:
    return own.phase == "none" and (own.lasting or own.failures >= MAX_FAILURES_IN_A_ROW)


def has_work(state: State) -> bool:
    has_turns = (state.undelivered or state.goals.is_active) and not state.caps.halt
    return bool(has_turns or state.context.command or state.bindings.reload)


def react(draft: Draft) -> None:
    state = draft.state
    if state.process.phase != "none" or state.lifecycle.erased or draft.gate("launch"):
        return
    if has_given_up(state.process):
        # The slices before this one have turned away what waited. New input starts a new count.
        draft.emit(RestartsAbandoned())
    elif state.lifecycle.hold is None and (
        operations.awaits_new_agent(state)
        or (has_work(state) and state.process.backoff_since is None)
    ):
        draft.emit(AgentLaunched(state.process.fence + 1))


def _start_or_stop(state: State) -> Iterator[effects.Effect]:
    own = state.process
    if own.phase == "starting":
        yield open_effect(state, f"open:{own.fence}", resume=True)
        yield effects.Timer(f"launch:{own.fence}", "launch")
    elif own.phase in ("stopping", "unproved"):
        yield effects.Stop(f"stop:{own.fence}")


def pending(state: State) -> Iterator[effects.Effect]:
    own = state.process
    match own.phase:
        case "ready":
            yield from filter(None, [unload_timer(state)])
            if own.stopping_subagents:
                yield effects.StopSubagents(own.stopping_subagents)
                yield effects.Timer(f"cancel:{own.stopping_subagents}", "cancel")
        case "none":
            if own.backoff_since is not None and has_work(state) and not state.lifecycle.hold:
                factor = 2 ** (own.failures - 1)
                yield effects.Timer(f"backoff:{own.fence}", "retry", factor, own.backoff_since)


def unload_timer(state: State) -> effects.Timer | None:
    is_used = has_work(state) or state.turns.open or state.approvals.blocking or state.has_live_work
    if state.process.phase != "ready" or is_used or state.guardian.reviews:
        return None
    if not state.lifecycle.can.resume:  # it would take its conversation with it
        return None
    return effects.Timer(f"unload:{state.position}", "unload", 1, state.active_at)


def open_effect(state: State, effect_id: str, *, resume: bool) -> effects.Open:
    life, command = state.lifecycle, state.context.command
    settings = state.bindings.effective(state.identity.settings)
    settings = replace(settings, launch_context=launch_context(state, is_cleared=not resume))
    identity = replace(state.identity, settings=settings)
    if not resume or life.branch:
        return effects.Open(effect_id, identity, None, branch=life.branch)
    clears = command is not None and command.command == "clear"
    handle, recall = life.handle or life.adopting, life.handle is None
    point = life.point
    is_copy = point and handle and conversation_id(point.handle) != conversation_id(handle)
    # Some agents save no conversation in which the model has only ever refused.
    is_empty = bool(state.turns.ended_ids) and not (state.turns.has_output or point)
    opening = effects.Open(effect_id, identity, handle, life.mark, recall, clears or is_empty)
    return replace(opening, copied_from=point if is_copy else None)


def on_timer(draft: Draft, timer: effects.Timer) -> None:
    if timer.kind == "launch":
        stop(draft, "fault", "The agent did not become ready in time.")
    elif timer.kind == "unload":
        stop(draft, "unload")
    elif timer.kind == "cancel":
        stop(draft, "cancel")
    else:
        draft.emit(BackoffElapsed())


def evolve(own: AgentProcess, event: Event, at: int) -> AgentProcess:
    match event:
        case AgentLaunched(fence):
            return AgentProcess(fence, "starting", failures=own.failures)
        case AgentDelayed(delay):
            return replace(own, delay=delay)
        case AgentSpawned(pid, started_at):
            return replace(own, pid=pid, started_at=started_at)
        case AgentReady():
            return replace(own, phase="ready")
        case BackgroundChanged(live, awaited):
            stopping = own.stopping_subagents if awaited else None
            return replace(own, background=live, awaited=awaited, stopping_subagents=stopping)
        case SubagentsStopRequested(request_id):
            return replace(own, stopping_subagents=request_id)
        case TurnStarted() if own.stopping_subagents:
            return replace(own, stopping_subagents=None)
        case AgentStopRequested(reason, cause, lasting):
            return replace(own, phase="stopping", stop_reason=reason, error=cause, lasting=lasting)
        case AgentUnproved(cause):
            return replace(own, phase="unproved", error=cause)
        case AgentEnded(error, was_seen, lasting):
            failed = error is not None
            ended = replace(own, phase="none", error=error, end_seen=was_seen, lasting=lasting)
            ended = replace(ended, background=False, awaited=False, delay=None)
            return replace(
                ended, failures=own.failures + failed, backoff_since=at if failed else None
            )
        case BackoffElapsed():
            return replace(own, backoff_since=None)
        case RestartsAbandoned():
            return replace(own, failures=0, lasting=False, backoff_since=None)
        case TurnEnded() if own.phase == "ready":
            return replace(own, failures=0)
    return own


def keeps_awake(state: State) -> bool:
    """Work that a stop of the host held up goes on with the next host."""
    return state.process.phase != "none" or (state.lifecycle.hold == "shutdown" and has_work(state))


SLICE = Slice[State](
    "process",
    evolve,
    inputs={Observed: take, seen.ProcessObservation: observe},
    react=react,
    pending=pending,
    pending_behind={"start": _start_or_stop},
    on_timer=on_timer,
    keeps_awake=keeps_awake,
    show=show.SHOW,
)
