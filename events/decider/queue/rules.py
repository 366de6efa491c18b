"""A session's side of the queue.

    has work ──▶ waits for its prerequisites ──▶ waits for a slot ──▶ works ──▶ frees the slot

It says in the index that it waits, and rests. The admitter reads that, and tells it when to go on.
While the host has no limit and no pause, a session that is no task never asks.
"""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from moorage.events.decider.agent_process import rules as agent_process
from moorage.events.decider.approvals.types import Respond
from moorage.events.decider.caps.types import HaltSet
from moorage.events.decider.context.types import ResetContext
from moorage.events.decider.delivery.types import MessageQueued, MessagesAccepted, MessagesRejected
from moorage.events.decider.goals import rules as goals
from moorage.events.decider.goals.types import GoalChanged, GoalClockSet
from moorage.events.decider.guardian.types import OverrideDenial
from moorage.events.decider.lifecycle.types import Create, Ensure
from moorage.events.decider.operations import rules as operations
from moorage.events.decider.planning.types import SetPlanning
from moorage.events.decider.queue import line, show, standing, stopping, waiting
from moorage.events.decider.queue.types import (
    QUEUE_ADDRESS,
    Admit,
    CancelTask,
    EndingSet,
    EndingTold,
    LastTurn,
    Place,
    PrerequisiteChanged,
    PrerequisiteMet,
    PrerequisiteTroubled,
    Rationing,
    RationingSet,
    RetryTask,
    SlotFreed,
    SlotTaken,
    TaskAdded,
    TaskEnded,
    TaskRetried,
    TaskStopped,
    Unmet,
    WaitBegan,
    WaitEnded,
)
from moorage.events.decider.schema import Draft, Event, State
from moorage.events.decider.settings.types import Configure
from moorage.events.decider.turns.types import TurnEnded, TurnStarted
from moorage.events.model import effects, refusals
from moorage.events.model.items import Origin
from moorage.events.model.operation import hosts_operation
from moorage.events.model.quotas import account
from moorage.events.model.refusals import Refusal
from moorage.events.model.slice import Point, Slice
from moorage.events.model.stream import (
    AFTER,
    BATCH,
    BATCH_OPEN,
    QUEUED,
    QUEUED_UNDER,
    READY,
    TASK_KEY,
    WORKING,
    Row,
)
from moorage.events.text.wording import WITHDRAWN


def add(draft: Draft, command: Create) -> None:
    """It is answered at once, and so starts no agent."""
    if command.task is None:
        return
    draft.emit(TaskAdded(command.task))
    operation, work = command.operation, command.work
    if work:
        origin: Origin | None = "host" if work.is_quoted else None
        message_id = draft.new_name("task")
        draft.emit(
            MessageQueued(message_id, work.blocks, True, 0, "", origin, sent_by=operation.sender)
        )
    if work and work.goal:
        goals.start(draft, work.goal, "client")
    operations.settle(draft, operation.id, None)


def ration(draft: Draft, given: Rationing) -> None:
    """What is at work already goes on."""
    was_working = waiting.is_working(draft.state)
    draft.emit(RationingSet(given.is_on))
    if was_working and waiting.waits(draft.state):
        draft.emit(SlotTaken())


def take_slot(draft: Draft, given: Admit) -> None:
    if waiting.waits(draft.state) and not draft.state.queue.awaited:
        _end_wait(draft, SlotTaken(given.working, given.limits.total))


def _end_wait(draft: Draft, event: SlotTaken | WaitEnded) -> None:
    since = draft.state.queue.waiting_since
    if since is not None and draft.state.goals.is_active:  # waiting is no time spent on a goal
        draft.emit(GoalClockSet(since))
    draft.emit(event)


def _let_an_answer_pass(draft: Draft, _: Respond | OverrideDenial) -> None:
    if waiting.waits(draft.state) and not draft.state.queue.awaited:
        _end_wait(draft, SlotTaken())


def hear(draft: Draft, news: PrerequisiteChanged) -> None:
    awaited = draft.state.queue.awaited
    if news.session_id in awaited and news.done:
        draft.emit(PrerequisiteMet(replace(news.done, session_id=news.session_id)))
    elif awaited.get(news.session_id, news.trouble) != news.trouble:
        draft.emit(PrerequisiteTroubled(news.session_id, news.trouble))


def admit(state: State, given: object) -> Refusal | None:
    """These are answered only once an agent has done them."""
    if (
        isinstance(given, ResetContext | Ensure | Configure | SetPlanning)
        and state.exists
        and waiting.waits(state)
    ):
        message = f"The session is waiting for {waiting.waiting_for(state)}. Try again after that."
        return Refusal(refusals.CONFLICT, message)
    return None


def react(draft: Draft) -> None:
    state, own = draft.state, draft.state.queue
    if not (own.task or own.is_rationed or own.has_slot or own.waiting_since or own.stopped):
        return
    if state.lifecycle.erased:
        return
    stopping.keep_stopped(draft)
    if waiting.waits(draft.state) != (own.waiting_since is not None):
        if own.waiting_since is None:
            draft.emit(WaitBegan())
        else:
            _end_wait(draft, WaitEnded())
    state, is_gated = draft.state, bool(draft.gate("idle"))
    if own.task and waiting.is_root(state):
        ending = standing.ending(state, is_gated=is_gated)
        if ending != own.ending:
            draft.emit(EndingSet(draft.new_id("ending"), ending))
    if own.has_slot and not (waiting.is_busy(state, is_gated=is_gated) or draft.state.queue.untold):
        draft.emit(SlotFreed())
        # Or a night's finished tasks would each keep a process for the time of an idle agent.
        is_unwatched = own.task and (own.task.batch or own.task.trigger)
        if is_unwatched and own.ending and agent_process.unload_timer(draft.state):
            agent_process.stop(draft, "unload")


def gate(state: State, point: Point) -> str | None:
    is_held = point in ("launch", "turn") and waiting.waits(state)
    return waiting.waiting_for(state) if is_held else None


def pending(state: State) -> Iterator[effects.Effect]:
    own = state.queue
    if own.task and own.ending and own.untold:
        (name, at), identity, batch = own.untold, state.identity, own.task.batch
        operation = hosts_operation("host", at, identity.epoch, name)
        batch_id, created_at = batch.id if batch else None, state.lifecycle.created_at
        ended = TaskEnded(operation, identity.session_id, own.ending, batch_id, created_at)
        yield effects.Tell(name, QUEUE_ADDRESS, ended)


def index(state: State) -> Iterator[Row]:
    identity, own, task = state.lifecycle.identity, state.queue, state.queue.task
    if identity is None or identity.is_reviewer:
        return
    if waiting.is_working(state):
        yield Row(WORKING, identity.slot)
    batch = task.batch if task else None
    if own.waiting_since is not None:
        rank = line.rank(task.priority if task else 0, state.lifecycle.created_at)
        yield Row(QUEUED, rank)
        if identity.depth:
            yield Row(QUEUED_UNDER, identity.root)
        if not own.awaited:
            yield Row(READY, line.lane(identity.agent, batch, _account(state)) + rank)
    yield from (Row(AFTER, f"{key} {trouble or ''}") for key, trouble in own.awaited.items())
    if task and task.key:
        yield Row(TASK_KEY, task.key)
    if batch:
        yield Row(BATCH, batch.id)
        if own.ending is None or own.untold:
            yield Row(BATCH_OPEN, batch.id)


def _account(state: State) -> str | None:
    own = state.identity
    return None if state.fallback.left else account(own.agent, own.account_home.path, own.node)


def evolve(own: Place, event: Event, at: int) -> Place:
    match event:
        case TurnStarted():
            return replace(own, last_turn=LastTurn(at))
        case TurnEnded(turn=turn) if own.last_turn and turn.outcome == "cancellation":
            return replace(own, last_turn=replace(own.last_turn, was_interrupted=True))
        case MessageQueued(message_id, blocks, origin=origin, lapses=None):
            is_kept = own.task or own.is_rationed
            unmet = (*own.unmet, Unmet(message_id, blocks, origin)) if is_kept else ()
            own = replace(own, unmet=unmet[-stopping.MAX_UNMET :])
            return own if origin == "host" else _going_on(own)
        case MessagesRejected(ids, reason) if own.unmet and reason == WITHDRAWN:
            return replace(own, unmet=tuple(each for each in own.unmet if each.id not in ids))
        case MessagesAccepted(ids) if own.unmet:  # whatever is older has been overtaken
            last = max((n for n, each in enumerate(own.unmet, 1) if each.id in ids), default=0)
            taken = (replace(each, is_taken=True) for each in own.unmet[:last])
            return replace(own, unmet=(*taken, *own.unmet[last:]))
        case TurnEnded(turn=turn) if own.unmet and turn.outcome == "success":
            return replace(own, unmet=tuple(each for each in own.unmet if not each.is_taken))
        case GoalChanged(goal=goal, by="client") if goal and goal.status == "active":
            return _going_on(own)
        case HaltSet(None) if not own.has_slot:  # its timeout counts anew
            return replace(own, started_at=None)
        case TaskAdded(task):
            return replace(own, task=task, awaited=dict.fromkeys(task.after))
        case RationingSet(is_on):
            return replace(own, is_rationed=is_on)
        case WaitBegan():
            return replace(own, waiting_since=at)
        case WaitEnded():
            return replace(own, waiting_since=None)
        case SlotTaken():
            return replace(own, has_slot=True, waiting_since=None, started_at=own.started_at or at)
        case SlotFreed():
            return replace(own, has_slot=False)
        case PrerequisiteMet(done):
            left = {key: why for key, why in own.awaited.items() if key != done.session_id}
            return replace(own, awaited=left)
        case PrerequisiteTroubled(key, trouble):
            return replace(own, awaited={**own.awaited, key: trouble})
        case TaskStopped(why):
            return replace(own, stopped=why)
        case TaskRetried():
            return replace(own, stopped=None, unmet=(), started_at=at if own.has_slot else None)
        case EndingSet(name, ending):
            return replace(own, ending=ending, untold=(name, at) if ending else None)
        case EndingTold():
            return replace(own, untold=None)
    return own


def _going_on(own: Place) -> Place:
    """A person has given it more to do, so its timeout counts anew if it had ended."""
    if own.stopped or (own.ending and not own.has_slot):
        return replace(own, stopped=None, started_at=None)
    return own


SLICE = Slice[State](
    "queue",
    evolve,
    inputs={
        Rationing: ration,
        Admit: take_slot,
        PrerequisiteChanged: hear,
        CancelTask: stopping.cancel,
        RetryTask: stopping.retry,
    },
    after={Create: add, Respond | OverrideDenial: _let_an_answer_pass},
    admit=admit,
    react=react,
    pending=pending,
    alarms=stopping.alarms,
    on_timer=stopping.time_out,
    on_reply=lambda draft, effect, reply: draft.emit(EndingTold()),
    gate=gate,
    index=index,
    show=show.SHOW,
)
