"""What follows a denial: telling the agent why, the circuit breaker, and a person's override."""

from __future__ import annotations

from itertools import takewhile

from msgspec.structs import replace

from moorage.events.decider.approvals.types import Prompt, PromptRaised, PromptSettled
from moorage.events.decider.context.types import ContextWasReset
from moorage.events.decider.delivery import rules as delivery
from moorage.events.decider.delivery.types import AttemptBegan
from moorage.events.decider.guardian import words
from moorage.events.decider.guardian.types import (
    REASON_ID,
    BreakerTripped,
    Denial,
    DenialCounted,
    DenialOverridden,
    Denials,
    OverrideDenial,
    OverrideUsed,
    ReviewEnded,
)
from moorage.events.decider.operations import rules as operations
from moorage.events.decider.output.types import NoteWritten
from moorage.events.decider.schema import Draft, Event, State
from moorage.events.decider.turns import rules as turns
from moorage.events.decider.turns.types import TurnEnded, TurnStarted
from moorage.events.model import refusals
from moorage.events.model.items import Assessment, Resolution, Status, TurnError
from moorage.events.model.refusals import Refusal
from moorage.events.model.results import Overridden
from moorage.events.model.slice import Slice

GUARDIAN = "guardian"
WARNING = "guardian-warning"
MAX_IN_A_ROW = 3
MAX_RECENT, RECENT_REVIEWS = 10, 50
DENIALS_KEPT = 64


def settle(draft: Draft, prompt: Prompt, option_id: str, by: str) -> None:
    draft.emit(_settled(draft, prompt, option_id, by))


def _settled(draft: Draft, prompt: Prompt, option_id: str, by: str) -> PromptSettled:
    resolution = Resolution("resolved", option_id, by, draft.now_ms)
    tool_item_id = getattr(prompt.body, "tool_item_id", None)
    return PromptSettled(prompt.item_id, resolution, tool_item_id=tool_item_id)


def decline(draft: Draft, prompt: Prompt, by: str, reason: str) -> None:
    settled = _settled(draft, prompt, "decline", by)
    if prompt.terms and prompt.terms.takes_reason:
        settled = replace(settled, reason=reason)
    elif not _trips(draft.state.denials):  # as input, it would start the stopped agent again
        message_id = draft.new_name(REASON_ID)
        delivery.tell(draft, message_id, reason, lapses="cut_short")
        settled = replace(settled, after_message_id=message_id)
    draft.emit(settled)


def warn(draft: Draft, prompt: Prompt, text: str) -> None:
    warning = Status(text, WARNING, "warning")
    draft.emit(NoteWritten(draft.new_id("note"), prompt.turn_id, warning))


def deny(draft: Draft, prompt: Prompt, verdict: Assessment) -> None:
    assert prompt.review is not None
    assert prompt.terms is not None
    action = words.action_of(prompt)
    draft.emit(DenialCounted(prompt.item_id, prompt.review, prompt.terms.key, action))
    warn(draft, prompt, words.denial_warning(verdict))
    decline(draft, prompt, GUARDIAN, words.denial_for_agent(action, verdict))
    state = draft.state
    if _trips(state.denials) and state.turns.open and not state.denials.tripped:
        recent = state.denials.recent
        text = words.breaker_warning(_in_a_row(state.denials), sum(recent), len(recent))
        is_strict = state.identity.settings.circuit_break_action == "strict"
        warn(draft, prompt, text)
        draft.emit(BreakerTripped(TurnError(text, "tooManyDenials") if is_strict else None))
        turns.interrupt(draft, enforced=True)


def _in_a_row(denials: Denials) -> int:
    return sum(takewhile(bool, reversed(denials.recent)))


def _trips(denials: Denials) -> bool:
    return _in_a_row(denials) >= MAX_IN_A_ROW or sum(denials.recent) >= MAX_RECENT


def override(draft: Draft, command: OverrideDenial) -> Refusal | None:
    denial = next((d for d in draft.state.denials.kept if d.item_id == command.item_id), None)
    if denial is None:
        message = f"That is not one of the Guardian's last {DENIALS_KEPT} denials that still stand."
        return Refusal(refusals.INVALID, message)
    if command.revoke:
        draft.emit(DenialOverridden(denial.item_id, replace(denial.review, overridden_by=None)))
        operations.done(draft, command.operation, Overridden(denial.item_id))
        return None
    if who := denial.review.overridden_by:
        return Refusal(refusals.ALREADY_RESOLVED, f"{who} has overridden that denial already.")
    if refusal := delivery.make_room(draft):
        return refusal
    review = replace(denial.review, overridden_by=command.operation.client_id)
    draft.emit(DenialOverridden(denial.item_id, review))
    delivery.tell(draft, command.operation.id, words.override_for_agent(denial.action))
    operations.done(draft, command.operation, Overridden(denial.item_id))
    return None


def let_through(draft: Draft, raised: PromptRaised) -> bool:
    """Allows the request in the name of whoever overrode a denial of the very same action."""
    turn = draft.state.turns.open
    if raised.terms is None or (turn and turn.interrupt):
        return False
    for denial in draft.state.denials.kept:
        if denial.key == raised.terms.key and denial.review.overridden_by:
            draft.emit(raised)
            draft.emit(OverrideUsed(denial.item_id))
            settle(draft, draft.state.approvals.open[-1], "accept", denial.review.overridden_by)
            return True
    return False


def evolve(denials: Denials, event: Event, at: int) -> Denials:
    match event:
        case ReviewEnded(review=review, direct=False):
            recent = (*denials.recent, review.status == "denied")
            return replace(denials, recent=recent[-RECENT_REVIEWS:])
        case DenialCounted(item_id, review, key, action):
            kept = (*denials.kept, Denial(item_id, review, key, action))
            return replace(denials, kept=kept[-DENIALS_KEPT:])
        case BreakerTripped(error):
            return replace(denials, tripped=True, error=error)
        case DenialOverridden(item_id, review):
            kept = tuple(
                replace(d, review=review) if d.item_id == item_id else d for d in denials.kept
            )
            return replace(denials, kept=kept)
        case OverrideUsed(item_id):
            return replace(denials, kept=tuple(d for d in denials.kept if d.item_id != item_id))
        case AttemptBegan(message_ids=ids, steer_turn_id=None) if denials.recent:
            # Where a denial ends the turn, its reason starts the next, and so on without end.
            return replace(denials, carries_on=all(each.startswith(REASON_ID) for each in ids))
        case TurnStarted() if denials.recent:
            return Denials(denials.kept, denials.recent if denials.carries_on else ())
        case TurnEnded() if denials.tripped:
            return Denials(denials.kept)
        case ContextWasReset(reset=reset) if reset.kind == "clear":
            return Denials()
    return denials


SLICE = Slice[State]("denials", evolve, inputs={OverrideDenial: override})
