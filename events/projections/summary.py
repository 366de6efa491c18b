"""Projections of a session's state: its description, what waits for a person, what it is doing."""

from __future__ import annotations

import msgspec

from moorage.events.decider.approvals.types import Prompt
from moorage.events.decider.guardian import rules as guardian
from moorage.events.decider.kinds import SESSION
from moorage.events.decider.landing import rules as landing
from moorage.events.decider.queue import standing as standings
from moorage.events.decider.schema import State
from moorage.events.model.goal import Goal
from moorage.events.model.ids import short_id
from moorage.events.model.items import Approval
from moorage.events.model.session import Activity, Flag, Session, SessionStatus, Waiting
from moorage.events.model.spending import with_uncounted
from moorage.events.model.tasks import Standing
from moorage.events.model.usage import Usage


class Summary(msgspec.Struct, frozen=True):
    """All that reads need of a session, so that they never load its state."""

    session: Session
    epoch: str
    exists: bool
    total: Usage
    latest_turn_item_id: str | None
    handed_off: bool = False
    import_share: float | None = None
    cleared: tuple[str, ...] = ()
    guarded: tuple[tuple[str, str], ...] = ()  # short and item ids: under review, or lately denied
    lineage: tuple[str, ...] = ()
    root: str = ""
    goal_clock: tuple[int, int] = (0, 0)  # its time in ms, and up to when
    failure: str | None = None
    slot: str = ""


def summarize(state: State) -> Summary:
    identity, record = state.identity, state.lifecycle
    session = Session(
        session_id=identity.session_id,
        fence=state.process.fence,
        provider=identity.provider,
        agent=identity.agent,
        runtime_kind="native",
        location=identity.location,
        account_home=identity.account_home,
        provider_handle=record.handle,
        cwd=identity.cwd,
        settings=identity.settings,
        title=record.title,
        preview=record.preview,
        status=status(state),
        archived=record.archived,
        source=identity.source,
        parent_session_id=identity.parent_session_id,
        created_at=record.created_at,
        updated_at=record.updated_at,
        pending_input=len(state.undelivered),
        context=state.context.use,
        capabilities=record.capabilities,
        goal=state.goals.goal,
        worktree=identity.worktree,
        total_tokens=state.context.total.total_tokens,
        node=identity.node,
        placement=identity.placement,
        clone=identity.clone,
        has_checkpoints=state.shelf is not None,
        task=standings.view(state, is_gated=_is_gated(state)),
        landing=landing.view(state),
        cost=with_uncounted(state.spending.cost, state.context.total.total_tokens),
        halt=None if state.turns.open or state.process.awaited else state.held_by,
        todos=state.todos,
        is_planning=state.planning is not None,
        fallbacks=state.fallback.left,
        earlier_agents=state.fallback.stints,
        failure=_failure(state),
        answer_check=state.answers.check if state.answers else None,
        retries_at=state.goals.retries_at,
    )
    tracked = state.goals.current
    return Summary(
        session,
        identity.epoch,
        state.exists,
        state.context.total,
        state.turns.latest_item_id,
        state.imports.handed_off,
        state.imports.reading.share if state.imports.reading else None,
        record.cleared,
        guardian.guarded(state),
        identity.lineage,
        identity.root,
        (tracked.active_ms, tracked.counted_at) if tracked else (0, 0),
        state.delivery.failure,
        identity.slot,
    )


def _failure(state: State) -> str | None:
    failure = state.delivery.failure
    return failure if failure and standing(state).outcome == "failed" else None


def goal_at(summary: Summary, now_ms: int) -> Goal | None:
    goal, (active_ms, counted_at) = summary.session.goal, summary.goal_clock
    task = summary.session.task
    if goal is None or goal.status != "active" or (task and task.waiting_since is not None):
        return goal
    seconds = (active_ms + max(0, now_ms - counted_at)) // 1000
    return msgspec.structs.replace(goal, time_used_seconds=seconds)


def _holding_up(state: State) -> list[Prompt]:
    return [prompt for prompt in state.approvals.for_people if prompt.blocks]


def _flag(prompt: Prompt) -> Flag:
    return "waitingOnApproval" if isinstance(prompt.body, Approval) else "waitingOnUserInput"


def waiting(state: State) -> tuple[Waiting, ...]:
    identity = state.identity
    return tuple(
        Waiting(
            short_id(identity.epoch, prompt.item_id),
            identity.session_id,
            prompt.item_id,
            prompt.revision,
            prompt.raised_at,
            prompt.body,
            identity.lineage,
        )
        for prompt in state.approvals.for_people
    )


def may_stall(state: State) -> bool:
    """Whether silence means trouble: a turn runs, and waits for neither a person nor a command."""
    turns = state.turns
    is_excused = (
        state.has_live_work or state.approvals.blocking or turns.flags or state.process.delay
    )
    return bool(turns.open and not is_excused)


def activity(state: State, *, agent_answers: bool, silent_too_long: bool) -> Activity:
    turn, live = state.turns.open, state.has_live_work
    turn_id = turn.id if turn else None
    if state.process.phase == "none":
        return Activity("idle", None, False, False)
    if not agent_answers:
        return Activity("unknown", turn_id, live, False)
    if prompt := next(iter(_holding_up(state)), None):
        if isinstance(prompt.body, Approval):
            label = prompt.body.title
            return Activity(
                "blocked", turn_id, live, False, "permissionRequest", label, prompt.item_id
            )
        label = prompt.body.question
        return Activity("blocked", turn_id, live, False, "question", label, prompt.item_id)
    if state.approvals.blocking:
        return Activity("busy", turn_id, live, False)  # the Guardian is at work
    if flags := state.turns.flags:
        asks = "waitingOnApproval" in flags
        return Activity(
            "blocked", turn_id, live, False, "permissionRequest" if asks else "question"
        )
    if is_busy(state):
        return Activity("busy", turn_id, live, may_stall(state) and silent_too_long)
    return Activity("idle", None, live, False)


def status(state: State) -> SessionStatus:
    agent, hold = state.process, state.lifecycle.hold
    if agent.phase == "unproved":
        return SessionStatus("systemError", waiting_for=agent.delay)
    waits_on = None if hold else _waits_on(state)
    if agent.phase == "none":
        if agent.error is not None and hold != "closed" and state.queue.waiting_since is None:
            return SessionStatus("systemError")
        if not ((waits_on and is_busy(state)) or state.approvals.blocking):
            return SessionStatus("notLoaded", waiting_on=waits_on)
    if is_busy(state) or state.approvals.blocking:
        flags = tuple(sorted({_flag(prompt) for prompt in _holding_up(state)}))
        return SessionStatus("active", flags, agent.delay, agent.awaited, waits_on)
    return SessionStatus("idle", waiting_for=agent.delay)


def _waits_on(state: State) -> str | None:
    phase, has_input = state.process.phase, state.outgoing("waiting") or state.goals.is_active
    if phase != "ready" and (why := SESSION.gate(state, "launch" if phase == "none" else "start")):
        return why
    if state.turns.open:
        return None
    why = SESSION.gate(state, "turn") if phase == "ready" and has_input else None
    return why or SESSION.gate(state, "idle")


def is_busy(state: State) -> bool:
    return state.is_at_work or state.queue.waiting_since is not None or _is_gated(state)


def _is_gated(state: State) -> bool:
    return bool(SESSION.gate(state, "idle"))


def standing(state: State) -> Standing:
    return standings.standing(state, is_gated=_is_gated(state))
