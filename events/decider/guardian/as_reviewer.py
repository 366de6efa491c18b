"""A session that serves as a reviewer: one turn for each attempt, while its parent holds it."""

from __future__ import annotations

from msgspec.structs import replace

from moorage.events.decider.agent_process import rules as agent_process
from moorage.events.decider.agent_process.types import AgentEnded, AgentUnproved
from moorage.events.decider.children.types import Delete, SetArchived
from moorage.events.decider.context.types import ContextWasReset
from moorage.events.decider.delivery import rules as delivery
from moorage.events.decider.delivery.types import AttemptBegan, MessageQueued, MessagesRejected
from moorage.events.decider.guardian.types import (
    Consult,
    Dismiss,
    Duty,
    DutyBegan,
    DutyDropped,
    DutyReleased,
)
from moorage.events.decider.lifecycle import rules as lifecycle
from moorage.events.decider.lifecycle.types import BranchChosen, Close, OptionSet, SessionCreated
from moorage.events.decider.schema import Command, Draft, Event, Input, State
from moorage.events.decider.turns.types import TurnEnded
from moorage.events.model import refusals
from moorage.events.model.conversation import Branch, ForkPoint
from moorage.events.model.refusals import Refusal
from moorage.events.model.slice import Slice

ASSUMED_WINDOW_TOKENS = 128_000
# The transcript's budgets and the largest action, with room to look around and to answer.
TOKENS_FOR_ONE_REVIEW = 50_000

DROPPED = "Its review was called off."


def guard(state: State, command: Input) -> Refusal | None:
    if state.duty is None or not isinstance(command, Command):
        return None
    if isinstance(command, SetArchived) and command.along_with and not command.archived:
        return None  # which passes through all of a tree, also where nothing is archived
    ends_it = isinstance(command, Close | Delete | SetArchived)
    code = refusals.REVIEWER_OWNED if ends_it else refusals.REVIEWER_LIVE
    parent = state.identity.parent_session_id
    return Refusal(
        code, f"This is a reviewer of session {parent}, until that is unloaded or archived."
    )


def consult(draft: Draft, given: Consult) -> Refusal | None:
    state = draft.state
    if state.duty and state.duty.attempt_id == given.attempt_id:
        return None
    if state.lifecycle.identity is None and given.identity:
        draft.emit(SessionCreated(given.identity))
        if given.model:
            draft.emit(OptionSet("model", given.model))
    elif state.duty is None:
        return Refusal(refusals.CONFLICT, "The reviewer is no longer held.")
    elif state.lifecycle.hold == "shutdown":
        return refusals.SHUTTING_DOWN
    elif refusal := lifecycle.release_hold(draft):
        return refusal
    if (state.duty or given.after) and (given.after is None or given.after != point(state)):
        # What it has said since then did not count, and no later review may see it.
        _stop(draft)
        draft.emit(BranchChosen(Branch(given.after)))
    draft.emit(DutyBegan(given.attempt_id, given.held))
    fence = draft.state.process.fence
    draft.emit(MessageQueued(given.attempt_id, given.blocks, True, fence, "", "host"))
    return None


def dismiss(draft: Draft, given: Dismiss) -> None:
    duty = draft.state.duty
    if duty is None or given.attempt_id not in (None, duty.attempt_id):
        return
    if duty.phase != "ended":
        draft.emit(DutyDropped())
        _stop(draft)
    if given.attempt_id is None:
        draft.emit(DutyReleased())
        lifecycle.close(draft, Close("host"))


def _stop(draft: Draft) -> None:
    """Its process goes too, since the next attempt starts from before this one in any case."""
    delivery.withdraw_all(draft, DROPPED)
    agent_process.stop(draft, "cancel")


def point(state: State) -> ForkPoint | None:
    """Where its conversation stands, if its latest attempt was a turn that completed."""
    turn, handle = state.duty.turn if state.duty else None, state.lifecycle.handle
    if turn and handle and turn.outcome == "success":
        return ForkPoint(handle, turn.turn_id, state.lifecycle.mark, state.context.reported)
    return None


def has_ended(state: State, attempt_id: str) -> bool:
    duty = state.duty
    return duty is None or duty.attempt_id != attempt_id or duty.phase == "ended"


def is_worn(state: State) -> bool:
    """Whether it has died, or has too little room for another review."""
    if state.lifecycle.identity is None:
        return False
    if state.duty is None or state.duty.worn or state.process.phase == "unproved":
        return True
    if (use := state.context.use) is None:
        return False
    window = use.tokens_max or ASSUMED_WINDOW_TOKENS
    return use.tokens_used > window - min(TOKENS_FOR_ONE_REVIEW, window // 2)


def react(draft: Draft) -> None:
    """Its parent decides whether to try again, so nothing is sent twice from here."""
    if draft.state.duty and draft.state.duty.phase == "ended":
        delivery.withdraw_all(draft, draft.state.duty.cause or DROPPED)


def evolve(duty: Duty | None, event: Event, at: int) -> Duty | None:
    if isinstance(event, DutyBegan):
        return Duty(event.attempt_id, event.held, worn=duty is not None and duty.worn)
    if duty is None or isinstance(event, DutyReleased):
        return None
    match event:
        case AttemptBegan(message_ids=ids) if duty.attempt_id in ids:
            return replace(duty, phase="sent")
        case TurnEnded(turn=turn) if duty.phase == "sent":
            return replace(duty, phase="ended", turn=turn)
        case MessagesRejected(ids, reason) if duty.attempt_id in ids:
            return _ended(duty, reason)
        case DutyDropped():
            return _ended(duty, DROPPED)
        case AgentEnded(error, seen, lasting) if error or not seen:
            ended = _ended(duty, error or "The reviewer was lost.")
            return replace(ended, worn=True, unfit=lasting)
        case AgentUnproved(cause):
            return replace(_ended(duty, cause), worn=True)
        case AgentEnded() if duty.phase == "sent":
            return _ended(duty, "The reviewer was stopped.")
        case ContextWasReset():  # a summary would blur who said what
            return replace(duty, worn=True)
    return duty


def _ended(duty: Duty, cause: str) -> Duty:
    return duty if duty.phase == "ended" else replace(duty, phase="ended", cause=cause)


SLICE = Slice[State](
    "duty", evolve, inputs={Consult: consult, Dismiss: dismiss}, admit=guard, react=react
)
