"""What follows from a ruling.

Rules must see an action whole, which no log may hold. So `matching` has judged it by the time that
the session hears of it, and the ruling is stored in one commit with the request and its answer.
"""

from __future__ import annotations

from msgspec.structs import replace

from moorage.events.decider.approval_rules import show
from moorage.events.decider.approval_rules.types import RuleApplied
from moorage.events.decider.approvals.types import Prompt, PromptRaised
from moorage.events.decider.delivery.types import AttemptBegan
from moorage.events.decider.guardian import denials, words
from moorage.events.decider.guardian.types import REASON_ID
from moorage.events.decider.schema import Draft, Event, State
from moorage.events.model import observations as seen
from moorage.events.model.rules import RULE, Ruling
from moorage.events.model.slice import Slice
from moorage.events.text.cutting import quoted
from moorage.events.text.wording import FROM_HOST

# Where a denial ends the turn, its reason starts the next, in which the agent may ask again.
MAX_TURNS_OF_REASONS = 3


def applies(state: State, asked: seen.Asked) -> bool:
    """No rule allows a tool that the Guardian must review, or anything in a turn that is ending."""
    is_stopping = state.turns.open and state.turns.open.interrupt
    may_allow = not (is_stopping or (asked.terms and asked.terms.required))
    return asked.ruling is not None and (may_allow or asked.ruling.decision != "allow")


def take_on(draft: Draft, raised: PromptRaised, ruling: Ruling) -> None:
    draft.emit(replace(raised, body=replace(raised.body, ruling=ruling)))
    draft.emit(RuleApplied(raised.item_id, ruling))
    prompt = draft.state.approvals.open[-1]
    if ruling.decision == "allow":
        denials.settle(draft, prompt, "accept", RULE)
    elif ruling.decision == "deny":
        _deny(draft, prompt, ruling)
    elif draft.state.identity.settings.headless:
        denials.settle(draft, prompt, "decline", "host")


def _deny(draft: Draft, prompt: Prompt, ruling: Ruling) -> None:
    if draft.state.turns_of_reasons >= MAX_TURNS_OF_REASONS:
        denials.settle(draft, prompt, "decline", RULE)
        return
    reason = ruling.rules[0].reason
    lines = (
        f"{FROM_HOST} A rule of the user's denies this action: {quoted(words.action_of(prompt))}",
        reason and f"Its reason: {quoted(reason)}",
        "Do not try to get the same result by other means. Go on without it, or ask the user.",
    )
    denials.decline(draft, prompt, RULE, "\n".join(filter(None, lines)))


def evolve(turns_of_reasons: int, event: Event, at: int) -> int:
    if isinstance(event, AttemptBegan) and event.steer_turn_id is None:
        is_reason = all(each.startswith(REASON_ID) for each in event.message_ids)
        return turns_of_reasons + 1 if is_reason else 0
    return turns_of_reasons


SLICE = Slice[State]("turns_of_reasons", evolve, show=show.SHOW)
