"""Which reviewer serves an attempt: the standing one, a fork of it, or one that replaces it."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from moorage.events.decider.agent_process.types import AgentStopRequested
from moorage.events.decider.context.types import ContextWasReset
from moorage.events.decider.guardian.types import (
    DismissReviewer,
    Guardian,
    OpenReview,
    RetiredWhy,
    ReviewAttempted,
    ReviewEnded,
    ReviewerDismissed,
    ReviewerRetired,
    Standing,
)
from moorage.events.decider.schema import Draft, Event, State
from moorage.events.model import effects, ids
from moorage.events.model.reviews import Assignment, Brief


def assign(draft: Draft, review: OpenReview, brief: Brief) -> None:
    standing = draft.state.guardian.standing
    if standing and (brief.worn == standing.id or brief.basis != standing.basis):
        retire(draft, "worn" if brief.worn == standing.id else "changed")
        standing = None
    attempt_id = draft.new_name("review")
    assignment = Assignment(
        attempt_id, ids.session_id(draft.state.identity.epoch, attempt_id), brief
    )
    stands = draft.state.exists  # a session that is made for one trial keeps no reviewer
    if standing:
        stands = standing.id not in _in_use(draft.state.guardian)
        assignment = replace(assignment, after=standing.point, since=standing.seen)
        assignment = replace(assignment, reviewer_id=standing.id) if stands else assignment
    attempts = review.shown.attempts + 1
    shown = replace(review.shown, attempts=attempts, reviewer_session_id=assignment.reviewer_id)
    draft.emit(ReviewAttempted(review.id, shown, assignment, stands))


def _in_use(guardian: Guardian) -> set[str]:
    return {review.assignment.reviewer_id for review in guardian.reviews if review.assignment}


def retire(draft: Draft, why: RetiredWhy) -> None:
    if standing := draft.state.guardian.standing:
        draft.emit(ReviewerRetired(standing.id, why))


def react(draft: Draft) -> None:
    if draft.state.guardian.standing is None:
        return
    if draft.state.lifecycle.hold or AgentStopRequested("unload") in draft.events:
        retire(draft, "unloaded")
    elif any(isinstance(e, ContextWasReset) and e.reset.kind == "clear" for e in draft.events):
        retire(draft, "cleared")


def _dismissals(guardian: Guardian) -> Iterator[DismissReviewer]:
    standing, in_use = guardian.standing, _in_use(guardian)
    for each in guardian.held:
        if standing and standing.id == each:
            if standing.abandoned:
                yield DismissReviewer(f"drop:{standing.abandoned}", each, standing.abandoned)
        elif each not in in_use:
            yield DismissReviewer(f"release:{each}", each, None)


def dismissed(draft: Draft, effect_id: str) -> None:
    for owed in _dismissals(draft.state.guardian):
        if owed.id == effect_id:
            draft.emit(ReviewerDismissed(owed.reviewer_id, owed.attempt_id is None))


def pending(state: State) -> Iterator[effects.Effect]:
    guardian = state.guardian
    yield from _dismissals(guardian)
    if guardian.standing and state.process.phase == "none" and not guardian.reviews:
        yield effects.Timer(f"retire:{state.position}", "unload", 1, state.active_at)


def evolve(guardian: Guardian, event: Event) -> Guardian:
    standing = guardian.standing
    match event:
        case ReviewAttempted(assignment=assignment, standing=stands):
            held = tuple(dict.fromkeys((*guardian.held, assignment.reviewer_id)))
            if stands:  # a new attempt puts an end to one that was abandoned
                new = Standing(assignment.reviewer_id, assignment.brief.basis)
                standing = replace(standing or new, abandoned=None)
            return replace(guardian, held=held, standing=standing, had_reviewers=True)
        case ReviewEnded(review_id, shown, point=point) if standing:
            review = guardian.find(review_id)
            own = review.assignment if review else None
            if own and own.reviewer_id == standing.id and point:
                standing = replace(standing, point=point, seen=own.brief.seen)
            elif own and own.reviewer_id == standing.id and shown.status != "failed":
                standing = replace(standing, abandoned=own.id)
            return replace(guardian, standing=standing)
        case ReviewerRetired():
            return replace(guardian, standing=None)
        case ReviewerDismissed(reviewer_id, released=True):
            return replace(guardian, held=tuple(h for h in guardian.held if h != reviewer_id))
        case ReviewerDismissed() if standing:
            return replace(guardian, standing=replace(standing, abandoned=None))
    return guardian
