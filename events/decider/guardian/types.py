"""The state, events and inputs of the Guardian."""

from __future__ import annotations

from typing import Literal

from moorage.events.model.base import Value
from moorage.events.model.conversation import ForkPoint
from moorage.events.model.effects import Effect
from moorage.events.model.identity import Identity
from moorage.events.model.items import Assessment, Block, Review, Turn, TurnError
from moorage.events.model.operation import Once
from moorage.events.model.reviews import Assignment, Brief, Fault, Held, Seen, Subject
from moorage.events.model.usage import Usage


class OverrideDenial(Once, frozen=True, tag="override_denial"):
    item_id: str
    revoke: bool = False


class AskReview(Value, frozen=True, tag="ask_review"):
    client_id: str
    review_id: str
    subject: Subject


class Briefed(Value, frozen=True, tag="briefed"):
    """Either `brief`, or the `cause` for which there is none."""

    effect_id: str
    brief: Brief | None = None
    cause: str | None = None


class Assessed(Value, frozen=True, tag="assessed"):
    """Either an `assessment` or a `fault`. `basis` is the one in force at the attempt's end."""

    attempt_id: str
    basis: str
    assessment: Assessment | None = None
    fault: Fault | None = None
    point: ForkPoint | None = None
    usage: Usage = Usage()


class Dismissed(Value, frozen=True, tag="dismissed"):
    effect_id: str


class Consult(Value, frozen=True, tag="consult"):
    """To a reviewer, from its parent. With `identity` it makes the session."""

    attempt_id: str
    blocks: tuple[Block, ...]
    after: ForkPoint | None = None
    identity: Identity | None = None
    model: str | None = None
    held: Held | None = None


class Dismiss(Value, frozen=True, tag="dismiss"):
    """To a reviewer, from its parent: drop this attempt or, with None, leave its service."""

    attempt_id: str | None


FromReviewer = Briefed | Assessed | Dismissed
FromParent = Consult | Dismiss


class ReviewOpened(Value, frozen=True, tag="review.opened"):
    """With no `subject`, it is of the approval whose item id is `review_id`."""

    review_id: str
    subject: Subject | None = None


class ReviewAttempted(Value, frozen=True, tag="review.attempted"):
    """Unless its reviewer is the `standing` one, that serves this attempt alone."""

    review_id: str
    review: Review
    assignment: Assignment
    standing: bool


class ReviewPaused(Value, frozen=True, tag="review.paused"):
    review_id: str
    cause: str
    delay_ms: int
    usage: Usage


class ReviewResumed(Value, frozen=True, tag="review.resumed"):
    review_id: str


class ReviewEnded(Value, frozen=True, tag="review.ended"):
    """`usage` is that of all its attempts. `point` is where its reviewer gave the verdict."""

    review_id: str
    review: Review
    usage: Usage
    cause: str | None = None
    point: ForkPoint | None = None
    direct: bool = False


RetiredWhy = Literal["changed", "worn", "cleared", "unloaded"]


class ReviewerRetired(Value, frozen=True, tag="review.reviewer_retired"):
    """It is no longer the standing one, and is released once no review uses it."""

    reviewer_id: str
    why: RetiredWhy


class ReviewerDismissed(Value, frozen=True, tag="review.reviewer_dismissed"):
    """It has dropped an attempt or, with `released`, is no longer held."""

    reviewer_id: str
    released: bool


class DenialCounted(Value, frozen=True, tag="review.denial_counted"):
    item_id: str
    review: Review
    key: str
    action: str


class BreakerTripped(Value, frozen=True, tag="review.breaker_tripped"):
    error: TurnError | None


class DenialOverridden(Value, frozen=True, tag="review.denial_overridden"):
    item_id: str
    review: Review


class OverrideUsed(Value, frozen=True, tag="review.override_used"):
    """The denial of `item_id` was overridden, and the agent has asked again."""

    item_id: str


class DutyBegan(Value, frozen=True, tag="duty.began"):
    attempt_id: str
    held: Held | None = None


class DutyDropped(Value, frozen=True, tag="duty.dropped"):
    pass


class DutyReleased(Value, frozen=True, tag="duty.released"):
    pass


ReviewEvent = (
    ReviewOpened
    | ReviewAttempted
    | ReviewPaused
    | ReviewResumed
    | ReviewEnded
    | ReviewerRetired
    | ReviewerDismissed
    | DenialCounted
    | BreakerTripped
    | DenialOverridden
    | OverrideUsed
)
DutyEvent = DutyBegan | DutyDropped | DutyReleased


class OpenReview(Value, frozen=True):
    """It is being prepared, or has an `assignment`, or waits for `delay_ms` before the next."""

    id: str
    subject: Subject | None
    opened_at: int
    shown: Review = Review("inProgress", 0)
    assignment: Assignment | None = None
    delay_ms: int | None = None
    news: int = 0  # clients' messages since the latest attempt began
    usage: Usage = Usage()


class Standing(Value, frozen=True):
    """The reviewer that is reused. `point` is the end of its last review that counted."""

    id: str
    basis: str
    point: ForkPoint | None = None
    seen: Seen = Seen()
    abandoned: str | None = None  # an attempt that it has yet to be told to drop


class Guardian(Value, frozen=True):
    reviews: tuple[OpenReview, ...] = ()
    standing: Standing | None = None
    held: tuple[str, ...] = ()
    had_reviewers: bool = False

    def find(self, review_id: str) -> OpenReview | None:
        return next((review for review in self.reviews if review.id == review_id), None)

    @property
    def is_engaged(self) -> bool:
        return bool(self.reviews or self.held)


class Denial(Value, frozen=True):
    item_id: str
    review: Review
    key: str
    action: str


class Denials(Value, frozen=True):
    kept: tuple[Denial, ...] = ()  # the latest, while they can be overridden or an override used
    recent: tuple[bool, ...] = ()  # whether each of the turn's latest reviews was one
    tripped: bool = False
    error: TurnError | None = None
    carries_on: bool = False  # the turn that is starting only brings the reason for a denial


class Duty(Value, frozen=True):
    """A reviewer's side of its latest attempt, which has `ended` in a `turn` or for a `cause`."""

    attempt_id: str
    action: Held | None = None
    phase: Literal["queued", "sent", "ended"] = "queued"
    turn: Turn | None = None
    cause: str | None = None
    worn: bool = False
    unfit: bool = False  # another start would fail in the same way


class Prepare(Effect, frozen=True):
    """Read the policy, the standing instructions and how the standing reviewer is."""

    subject: Subject | None


class Assess(Effect, frozen=True):
    """Have a reviewer judge the action that is `held`, or else `subject`."""

    assignment: Assignment
    held: Held | None
    subject: Subject | None


class DismissReviewer(Effect, frozen=True):
    """Have a reviewer drop an attempt or, with None, release it."""

    reviewer_id: str
    attempt_id: str | None


ReviewerEffect = Prepare | Assess | DismissReviewer


REASON_ID = "denial"  # the start of the id of a message that gives the reason for one
