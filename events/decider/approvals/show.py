"""How approvals and questions are shown."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.events.decider.agent_process.show import ends_agent
from moorage.events.decider.agent_process.types import AgentEnded
from moorage.events.decider.approval_rules.types import RuleApplied
from moorage.events.decider.approvals.types import (
    HOSTS_OWN,
    AnswerHandedOver,
    ApprovalEvent,
    PromptRaised,
    PromptSettled,
)
from moorage.events.decider.guardian.show import review_step
from moorage.events.decider.guardian.types import OverrideUsed
from moorage.events.decider.output.show import SUBJECT_CHARS, start_of
from moorage.events.decider.schema import Commit
from moorage.events.decider.turns.show import latest_input_of
from moorage.events.model import ids
from moorage.events.model.edits import Edit, Put, Revise
from moorage.events.model.items import Approval, Resolution
from moorage.events.model.show import Cause, Party, Show, Story, Told, latest
from moorage.events.text.cutting import clip
from moorage.events.text.wording import bare_command, took

_ANSWERS = {
    "accept": "allows",
    "acceptForSession": "allows for this session",
    "decline": "denies",
    "cancel": "denies and stops",
}


def words(event: ApprovalEvent, story: Story) -> Told:
    if isinstance(event, AnswerHandedOver):
        return Told("host", "approval", None)
    name = ids.short_id(story.epoch, event.item_id)
    if isinstance(event, PromptRaised):
        body = event.body
        is_approval = isinstance(body, Approval)
        subject = bare_command(body.detail or "") if isinstance(body, Approval) else body.question
        story.remember(event.item_id, clip(subject, SUBJECT_CHARS) if is_approval else "")
        title = f"{body.title} " if isinstance(body, Approval) else ""
        asker: Party = "host" if event.request == HOSTS_OWN else "agent"
        return Told(asker, "approval", f"asks {name}: {title}{subject}")
    asked, since = story.subjects.pop(event.item_id, (None, 0))
    waited = "" if asked is None else f" after {took(story.at - since)}"
    party: Party = "guardian" if event.resolution.resolved_by == "guardian" else story.by
    verb, answer = _answer(event.resolution, is_question=asked == "")
    said = answer or asked
    return Told(party, "approval", f"{verb} {name}{waited}{f': {said}' if said else ''}")


def _answer(resolution: Resolution, *, is_question: bool) -> tuple[str, str | None]:
    option = resolution.selected_option_id
    if option is None:
        return "drops" if resolution.state == "cancelled" else "declines", None
    return (
        ("answers", option) if is_question or option not in _ANSWERS else (_ANSWERS[option], None)
    )


def cause(event: ApprovalEvent, commit: Commit) -> Cause | None:
    match event:
        case PromptSettled() if ends_agent(commit):
            return latest(AgentEnded)
        case PromptSettled(item_id):
            overridden = isinstance(commit.events[commit.events.index(event) - 1], OverrideUsed)
            if any(isinstance(e, RuleApplied) and e.item_id == item_id for e in commit.events):
                return latest(RuleApplied)
            return latest(OverrideUsed) if overridden else review_step(item_id)
        case PromptRaised(request=request) if request == HOSTS_OWN:
            return lambda e: True  # the event before it says why
        case PromptRaised(body=body, turn_id=turn_id):
            tool = body.tool_item_id if isinstance(body, Approval) else None
            return start_of(tool) if tool else latest_input_of(turn_id)
    return lambda e: isinstance(e, PromptSettled) and e.resolution.state == "resolved"


def edits(event: ApprovalEvent, at: int) -> Iterator[Edit]:
    match event:
        case PromptRaised(item_id, turn_id, body=body):
            yield Put(item_id, turn_id, body)
        case PromptSettled(item_id, resolution):
            yield Revise(item_id, {"resolution": resolution})


SHOW = Show(ApprovalEvent, words, cause, edits)
