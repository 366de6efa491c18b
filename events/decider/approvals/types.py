"""The state, events and inputs of approvals and questions."""

from __future__ import annotations

from typing import Literal

from moorage.events.model.base import Value
from moorage.events.model.items import Approval, Question, Resolution, Review
from moorage.events.model.operation import Once
from moorage.events.model.reviews import Terms

HOSTS_OWN = "host:own"  # the `request` of a prompt that no agent is owed the answer to


class Respond(Once, frozen=True, tag="respond"):
    """`settled` is the journal's word on a prompt that is no longer open."""

    kind: Literal["approval", "question"]
    item_id: str
    expected_revision: int
    option_id: str
    reason: str | None = None
    settled: Resolution | None = None


class PromptRaised(Value, frozen=True, tag="prompt.raised"):
    item_id: str
    turn_id: str | None
    request: str
    body: Approval | Question
    terms: Terms | None = None  # if it is for the Guardian


class PromptSettled(Value, frozen=True, tag="prompt.settled"):
    """A denial carries its `reason`, or else follows the message that `after_message_id` names.

    With `refused`, the agent is told no although the prompt was cancelled.
    """

    item_id: str
    resolution: Resolution
    after_message_id: str | None = None
    tool_item_id: str | None = None
    reason: str | None = None
    refused: bool = False


class AnswerHandedOver(Value, frozen=True, tag="prompt.answer_handed_over"):
    request: str


ApprovalEvent = PromptRaised | PromptSettled | AnswerHandedOver


class Prompt(Value, frozen=True):
    item_id: str
    turn_id: str | None
    request: str
    body: Approval | Question
    raised_at: int
    revision: int = 1
    asked_revision: int = 1  # the later ones only tell how its review went
    terms: Terms | None = None

    @property
    def review(self) -> Review | None:
        return self.body.review if isinstance(self.body, Approval) else None

    @property
    def needs_person(self) -> bool:
        return self.review is None or self.review.status != "inProgress"

    @property
    def blocks(self) -> bool:
        return isinstance(self.body, Approval) or self.body.blocking


class OwedAnswer(Value, frozen=True):
    request: str
    option_id: str | None
    after_message_id: str | None
    reason: str | None = None


class Prompts(Value, frozen=True):
    open: tuple[Prompt, ...] = ()
    answers: tuple[OwedAnswer, ...] = ()

    def find(self, item_id: str) -> Prompt | None:
        return next((prompt for prompt in self.open if prompt.item_id == item_id), None)

    @property
    def for_people(self) -> tuple[Prompt, ...]:
        return tuple(prompt for prompt in self.open if prompt.needs_person)

    @property
    def blocking(self) -> tuple[Prompt, ...]:
        return tuple(prompt for prompt in self.open if prompt.blocks)
