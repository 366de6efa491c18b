"""The items of a journal."""

from __future__ import annotations

from typing import Any, Literal

from msgspec import UNSET, UnsetType

from moorage.events.model.base import Shape
from moorage.events.model.goal import Goal
from moorage.events.model.rules import Ruling, Wanted
from moorage.events.model.spending import Cost
from moorage.events.model.todos import Todo
from moorage.events.model.usage import Usage

Origin = Literal["task", "goal", "host"]
Role = Literal["user", "assistant", "reasoning"]
Phase = Literal["commentary", "final_answer"]
ContextCommand = Literal["compact", "clear"]


class Bounded(Shape, frozen=True):
    """The start of a text and, if it is `truncated`, its end, with the size and digest of all.

    Only the log has what is `between` those two. Clients ask for it with `agentSession.output`.
    """

    head: str
    byte_length: int
    char_length: int
    digest: str
    truncated: bool
    tail: str = ""
    between: str = ""


class TextBlock(Shape, frozen=True, tag_field="type", tag="text"):
    text: str


class ImageBlock(Shape, frozen=True, tag_field="type", tag="image-ref"):
    path: str | None = None
    url: str | None = None
    alt: str | None = None

    def __post_init__(self) -> None:
        if bool(self.path) == bool(self.url):
            raise ValueError("an image needs either `path` or `url`")


class SkillBlock(Shape, frozen=True, tag_field="type", tag="skill"):
    name: str
    path: str


class MentionBlock(Shape, frozen=True, tag_field="type", tag="mention"):
    name: str
    path: str


Block = TextBlock | ImageBlock | SkillBlock | MentionBlock


def text_of(blocks: tuple[Block, ...]) -> str:
    return "\n".join(block.text for block in blocks if isinstance(block, TextBlock))


class TurnError(Shape, frozen=True):
    message: str
    code: str | None = None


class Final(Shape, frozen=True):
    text: str
    item_ids: tuple[str, ...]


class Turn(Shape, frozen=True):
    turn_id: str
    state: Literal["running", "completed", "interrupted", "unverifiable"]
    outcome: Literal["success", "failure", "cancellation"] | None = None
    user_item_id: str | None = None
    started_at: int | None = None
    completed_at: int | None = None
    error: TurnError | None = None
    final: Final | None = None
    usage: Usage | None = None
    cost: Cost | None = None


class Resolution(Shape, frozen=True):
    state: Literal["pending", "resolved", "cancelled"]
    selected_option_id: str | None
    resolved_by: str | None
    resolved_at: int | None


PENDING = Resolution("pending", None, None, None)


class Option(Shape, frozen=True):
    id: str
    label: str
    description: str | None = None


class Delegation(Shape, frozen=True):
    tool: str
    source_thread_id: str


class Message(Shape, frozen=True, tag_field="kind", tag="message"):
    role: Role
    blocks: tuple[Block, ...]
    phase: Phase | None = None
    raw_reasoning: tuple[str, ...] | None = None
    origin: Origin | None = None  # of a user-role message that no client wrote
    recorded: bool = False
    delegation: Delegation | None = None
    sent_by: str | None = None  # the key or browser behind it, and then its client's own name

    @property
    def text(self) -> str:
        return text_of(self.blocks)


class ToolSummary(Shape, frozen=True):
    label: str
    body: str
    params: str | None = None
    paths: tuple[str, ...] | None = None


class ToolCall(Shape, frozen=True, tag_field="kind", tag="tool-call"):
    name: str
    call_id: str
    tool_type: str
    category: str
    summary: ToolSummary
    input: Any
    state: Literal["running", "completed", "failed"]
    output: Bounded | None = None
    exit_code: int | None = None
    duration_ms: int | None = None
    recorded: bool = False


class Assessment(Shape, frozen=True):
    outcome: Literal["allow", "deny"]
    risk_level: Literal["low", "medium", "high", "critical"]
    user_authorization: Literal["unknown", "low", "medium", "high"]
    rationale: str


ReviewStatus = Literal["inProgress", "approved", "denied", "failed", "timedOut", "aborted"]


class Review(Shape, frozen=True):
    """`id` is the approval's short id, which stays good for overriding a denial."""

    status: ReviewStatus
    attempts: int
    id: str | None = None
    reviewer_session_id: str | None = None
    assessment: Assessment | None = None
    overridden_by: str | None = None


class Approval(Shape, frozen=True, tag_field="kind", tag="approval"):
    """`changes` are those of its call, but whole. One of the kind `replace` writes over a file."""

    title: str
    detail: str | None
    options: tuple[Option, ...]
    resolution: Resolution
    tool_item_id: str | None = None
    reason: str | None = None
    review: Review | None = None
    wanted: Wanted | None = None
    ruling: Ruling | None = None
    changes: tuple[dict[str, str], ...] = ()
    is_plan: bool = False  # so its `detail` is Markdown

    @property
    def answered_by_rule(self) -> Ruling | None:
        return self.ruling if self.ruling and self.ruling.decision != "ask" else None


class Question(Shape, frozen=True, tag_field="kind", tag="question"):
    """Unless it is `blocking`, the agent goes on meanwhile, and gets the answer as a message."""

    question: str
    options: tuple[Option, ...]
    resolution: Resolution
    free_text_question_id: str | None = None
    blocking: bool = True


class ProviderFrame(Shape, frozen=True):
    provider: str
    kind: str
    payload: Bounded


class ContextReset(Shape, frozen=True):
    kind: ContextCommand
    trigger: Literal["manual", "auto"]


# The `presentation` of a note on what a sandbox blocked.
BLOCKED_WRITE, BLOCKED_CONNECTION = "blocked-write", "blocked-connection"
FAILED_CHECK = "failed-check"  # of a note whose lines after the first are the check's output


class Status(Shape, frozen=True, tag_field="kind", tag="status"):
    text: str
    presentation: str | None = None
    tone: str | None = None
    turn_lifecycle: Turn | None = None
    provider_frame: ProviderFrame | None = None
    context_reset: ContextReset | None = None
    goal: Goal | UnsetType | None = UNSET
    todos: tuple[Todo, ...] = ()


Body = Message | ToolCall | Approval | Question | Status


class Item(Shape, frozen=True):
    item_id: str
    revision: int
    sequence: int
    observed_at: int
    body: Body
    turn_id: str | None = None
    recovered: bool = False


def person_allowed(item: Item) -> bool | None:
    """None unless it is an approval that a person decided."""
    if not isinstance(body := item.body, Approval):
        return None
    if body.review and body.review.overridden_by:
        return True
    settled = body.resolution
    # One that was settled as it was asked is a rule's, or uses an override that counts above.
    if settled.resolved_by in (None, "host", "guardian") or settled.resolved_at == item.observed_at:
        return None
    return settled.selected_option_id in ("accept", "acceptForSession")


class PastItem(Shape, frozen=True):
    """An item of an agent's own transcript. `at` is 0 where that gives no time."""

    item_id: str
    turn_id: str | None
    at: int
    body: Body
