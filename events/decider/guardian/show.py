"""How the Guardian's reviews are shown."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.events.decider.approvals.types import PromptRaised
from moorage.events.decider.guardian.types import (
    BreakerTripped,
    DenialCounted,
    DenialOverridden,
    DutyBegan,
    DutyDropped,
    DutyEvent,
    DutyReleased,
    OverrideUsed,
    ReviewAttempted,
    ReviewEnded,
    ReviewerDismissed,
    ReviewerRetired,
    ReviewEvent,
    ReviewOpened,
    ReviewPaused,
)
from moorage.events.decider.schema import Commit, Event
from moorage.events.model.edits import Edit, Revise
from moorage.events.model.show import Cause, Party, Show, Story, Told, latest
from moorage.events.text import wording

_RETIRED = {
    "changed": "the policy, the instructions or the model changed",
    "worn": "it died, or its context is full",
    "cleared": "the context was cleared",
    "unloaded": "the session is at rest",
}


_UNDECIDED = {"failed": "fails", "timedOut": "times out", "aborted": "is called off"}


def words(event: ReviewEvent | DutyEvent, story: Story) -> Told:
    match event:
        case ReviewOpened(subject=subject) if subject:
            return _told("person", "asks the Guardian about a recorded call")
        case ReviewAttempted(_, review, assignment, standing):
            kind = "reviewer" if standing else "forked reviewer"
            who = f"{kind} {wording.short_id(assignment.reviewer_id)} ({assignment.brief.agent})"
            again = f", attempt {review.attempts}" if review.attempts > 1 else ""
            return _told("host", f"puts {review.id or 'the call'} to {who}{again}")
        case ReviewPaused(cause=cause):
            return _told("host", f"will ask the reviewer again: {cause}", trouble=True)
        case ReviewEnded(review=review) if verdict := review.assessment:
            verb = "allow" if verdict.outcome == "allow" else "deny"
            how = f"{wording.verdict_in_words(verdict)}: {verdict.rationale}"
            return _told("guardian", f"verdict on {review.id or 'the call'}: {verb}, {how}")
        case ReviewEnded(review=review, cause=cause):
            text = f"the review of {review.id or 'the call'} {_UNDECIDED[review.status]}: {cause}"
            return _told("host", text, trouble=review.status != "aborted")
        case ReviewerRetired(reviewer_id, why):
            return _told(
                "host", f"retires reviewer {wording.short_id(reviewer_id)}: {_RETIRED[why]}"
            )
        case BreakerTripped():
            return _told("host", "trips the circuit breaker", trouble=True)
        case DenialOverridden(review=review):
            verb = "overrides" if review.overridden_by else "upholds"
            return _told("person", f"{verb} the denial of {review.id}")
        case OverrideUsed():
            return _told("host", "finds the same action's denial overridden")
        case DutyDropped():
            return _told("host", "calls off the review")
        case DutyReleased():
            return _told("host", "releases the reviewer")
    return _told("host", None)


def _told(party: Party, text: str | None, *, trouble: bool = False) -> Told:
    return Told(party, "approval", text, trouble)


def cause(event: ReviewEvent | DutyEvent, commit: Commit) -> Cause | None:
    match event:
        case ReviewOpened(subject=subject) if subject:
            return None
        case BreakerTripped():
            return latest(ReviewEnded)
        case OverrideUsed(item_id):
            return lambda e: isinstance(e, DenialOverridden) and e.item_id == item_id
        case DenialCounted(item_id) | DenialOverridden(item_id):
            return review_step(item_id)
        case ReviewerRetired() | ReviewerDismissed() | DutyBegan() | DutyDropped() | DutyReleased():
            return None
    return review_step(event.review_id)


def review_step(review_id: str) -> Cause:
    """The latest that befell an approval: a step of its review, or else its being asked."""

    def test(event: Event) -> bool:
        if isinstance(event, PromptRaised):
            return event.item_id == review_id
        if isinstance(event, ReviewOpened):
            return event.review_id == review_id and event.subject is not None
        steps = ReviewAttempted | ReviewPaused | ReviewEnded
        return isinstance(event, steps) and event.review_id == review_id

    return test


def edits(event: ReviewEvent | DutyEvent, at: int) -> Iterator[Edit]:
    match event:  # a direct review has no item to revise
        case (
            ReviewAttempted(item_id, review)
            | ReviewEnded(item_id, review)
            | DenialOverridden(item_id, review)
        ):
            yield Revise(item_id, {"review": review})


SHOW = Show(ReviewEvent | DutyEvent, words, cause, edits)
