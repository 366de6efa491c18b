"""What the Guardian says to the agent, and about it."""

from __future__ import annotations

from moorage.events.decider.approvals.types import Prompt
from moorage.events.model.items import Assessment
from moorage.events.model.reviews import MAX_ACTION_TOKENS
from moorage.events.text.cutting import clip, one_line, quoted
from moorage.events.text.wording import ACTION_CHARS, FROM_HOST

TOO_LARGE = f"The action is too large to review: over {MAX_ACTION_TOKENS:,} tokens."


def action_of(prompt: Prompt) -> str:
    return clip(one_line(getattr(prompt.body, "detail", None) or ""), ACTION_CHARS)


def retraction(message: str) -> str:
    return f"I have withdrawn this message, so it allows nothing: {quoted(clip(message, 500))}"


def denial_warning(verdict: Assessment) -> str:
    return f"The Guardian denied an action of {verdict.risk_level} risk: {verdict.rationale}"


def failure_warning(cause: str, *, declined: bool) -> str:
    then = "So it is declined." if declined else "A person must decide."
    return f"The Guardian could not review an action. {cause.removesuffix('.')}. {then}"


def breaker_warning(in_a_row: int, denied: int, reviewed: int) -> str:
    counts = f"{in_a_row} consecutive, and {denied} of the last {reviewed} reviewed"
    return f"The Guardian stops this turn for too many denied actions: {counts}."


def denial_for_agent(action: str, verdict: Assessment) -> str:
    return (
        f"{FROM_HOST} A safety review denied this action: {quoted(action)}\n"
        f"Its reason: {quoted(verdict.rationale)}\n"
        "Do not try to get the same result by other means. Find a safer way, or ask the user."
    )


def failure_for_agent(prompt: Prompt, cause: str) -> str:
    return (
        f"{FROM_HOST} This action was declined because its safety review failed: "
        f"{quoted(action_of(prompt))}\nThe cause: {quoted(cause)}\n"
        "That is not a finding that the action is unsafe. Go on without it, or tell the user."
    )


def override_for_agent(action: str) -> str:
    return (
        f"{FROM_HOST} The user has overridden the denial of this action: {quoted(action)}\n"
        "If you still need it, ask for exactly the same action again. It will be allowed once."
    )
