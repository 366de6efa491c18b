"""The Guardian's events in words."""

from __future__ import annotations

from moorage.events.decider.guardian.types import (
    BreakerTripped,
    DenialOverridden,
    DutyDropped,
    DutyEvent,
    DutyReleased,
    OverrideUsed,
    ReviewAttempted,
    ReviewEnded,
    ReviewerRetired,
    ReviewEvent,
    ReviewOpened,
    ReviewPaused,
)
from moorage.events.text.wording import short_id, verdict_in_words
from moorage.ops.replay.told import Party, Told

_RETIRED = {
    "changed": "the policy, the instructions or the model changed",
    "worn": "it died, or its context is full",
    "cleared": "the context was cleared",
    "unloaded": "the session is at rest",
}
_UNDECIDED = {"failed": "fails", "timedOut": "times out", "aborted": "is called off"}


def tell(event: ReviewEvent | DutyEvent) -> Told:
    match event:
        case ReviewOpened(subject=subject) if subject:
            return _told("person", "asks the Guardian about a recorded call")
        case ReviewAttempted(_, review, assignment, standing):
            kind = "reviewer" if standing else "forked reviewer"
            who = f"{kind} {short_id(assignment.reviewer_id)} ({assignment.brief.agent})"
            again = f", attempt {review.attempts}" if review.attempts > 1 else ""
            return _told("host", f"puts {review.id or 'the call'} to {who}{again}")
        case ReviewPaused(cause=cause):
            return _told("host", f"will ask the reviewer again: {cause}", trouble=True)
        case ReviewEnded(review=review) if verdict := review.assessment:
            verb = "allow" if verdict.outcome == "allow" else "deny"
            how = f"{verdict_in_words(verdict)}: {verdict.rationale}"
            return _told("guardian", f"verdict on {review.id or 'the call'}: {verb}, {how}")
        case ReviewEnded(review=review, cause=cause):
            text = f"the review of {review.id or 'the call'} {_UNDECIDED[review.status]}: {cause}"
            return _told("host", text, trouble=review.status != "aborted")
        case ReviewerRetired(reviewer_id, why):
            return _told("host", f"retires reviewer {short_id(reviewer_id)}: {_RETIRED[why]}")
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
