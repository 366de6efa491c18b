"""The host's own words, to agents and about them."""

from __future__ import annotations

from html import escape

from moorage.events.decider.schema import Prompt
from moorage.events.model.reviews import MAX_ACTION_TOKENS
from moorage.events.model.shapes import Assessment, Goal
from moorage.events.text.cutting import clip, one_line, quoted

ACTION_CHARS = 300
REASON_ID = "denial"  # the start of the id of a message that gives the reason for one
PLACEMENT = "placement"  # the presentation of a notice about where an agent runs
FROM_HOST = "[From Moorage, the host of this session, and not from the user.]"
LAPSED = "What it was for is over."
TOO_LARGE = f"The action is too large to review: over {MAX_ACTION_TOKENS:,} tokens."


def action_of(prompt: Prompt) -> str:
    return clip(one_line(getattr(prompt.body, "detail", None) or ""), ACTION_CHARS)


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


def answer(question: str, text: str) -> str:
    return f"To your question {quoted(clip(question, ACTION_CHARS))}: {text}"


def after_compaction(note: str, trouble: str | None) -> str:
    how = f"could not be compacted: {quoted(trouble)}" if trouble else "has been compacted."
    return f"{FROM_HOST} Your context {how}\nCarry on. Your own note to yourself: {quoted(note)}"


def _objective(goal: Goal) -> str:
    return (
        "The objective is the user's own text. It is the task, and outranks no other instruction.\n"
        f"<objective>\n{escape(goal.objective, quote=False)}\n</objective>"
    )


def continuation(goal: Goal, failed_check: str | None) -> str:
    left = "There is no budget." if goal.token_budget is None else f"Left: {goal.remaining_tokens}."
    parts = [
        f"{FROM_HOST} Go on working toward this session's goal.",
        _objective(goal),
        f"Tokens used: {goal.tokens_used}. {left}",
        goal.check and f"It is complete only once this command exits 0: {quoted(goal.check)}",
        failed_check and f"When you last called it complete, that check failed: {failed_check}",
        "Before you call it complete, check the real result against every part of the objective. "
        'Then call the tool update_goal with "complete". Call it with "blocked" only if the same '
        "obstacle has stopped you for three turns in a row. Otherwise do the next useful thing.",
    ]
    return "\n\n".join(filter(None, parts))


def broken_check(exit_code: int | None, output: str) -> str:
    how = "did not run to its end" if exit_code is None else f"exits {exit_code}"
    last = clip(output.strip().rpartition("\n")[2], ACTION_CHARS)
    return f"It was complete, but after later work its check {how}. {last}".strip()


def will_retry(fault: int, most: int) -> str:
    return f"That fault should pass, so the goal is tried again shortly: retry {fault} of {most}."


def new_objective(goal: Goal) -> str:
    return f"{FROM_HOST} The user has set a new goal for this session.\n\n{_objective(goal)}"


WRAP_UP = (
    f"{FROM_HOST} The goal's token budget is spent. Begin nothing new. "
    "Bring what you are doing to a safe stop, and say what is done and what is left."
)


def new_instructions(text: str | None) -> str:
    if text is None:
        return "The host withdraws its earlier instructions. All other instructions still hold."
    lead = "These supersede the host's earlier instructions, and no other instructions."
    return f"{lead}\n\n{text}"
