"""The Guardian's reviews. Nothing but a verdict of allow, or a person, lets an action run.

    being prepared ──▶ assigned to a reviewer ──▶ approved, denied or failed
          ▲                      │
          └────── paused ◀───────┘ after a passing fault, or news that an allow did not weigh

At any point it can time out, or be aborted.
"""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from moorage.events.decider.approvals.types import Prompt, PromptRaised, PromptSettled
from moorage.events.decider.delivery.types import MessageQueued
from moorage.events.decider.guardian import denials, reviewers, show, words
from moorage.events.decider.guardian.types import (
    AskReview,
    Assess,
    Assessed,
    Briefed,
    Dismissed,
    FromReviewer,
    Guardian,
    OpenReview,
    Prepare,
    ReviewAttempted,
    ReviewEnded,
    ReviewOpened,
    ReviewPaused,
    ReviewResumed,
)
from moorage.events.decider.injected_items.types import Trial
from moorage.events.decider.lifecycle import rules as lifecycle
from moorage.events.decider.schema import Draft, Event, State
from moorage.events.model import effects, ids, refusals
from moorage.events.model import observations as seen
from moorage.events.model.items import Approval, Assessment, Resolution, Review, ReviewStatus
from moorage.events.model.refusals import Refusal
from moorage.events.model.reviews import MAX_ATTEMPTS, Fault, Held
from moorage.events.model.slice import Slice
from moorage.events.model.stream import GUARDED, Row
from moorage.events.model.usage import Usage, add

FIRST_RETRY_MS = 200
JITTER = 0.1
# Each has an agent's process to itself.
MAX_AT_ONCE = 8

OUTDATED = Fault("The user's messages or instructions changed during the review.", passing=True)


def applies(state: State, asked: seen.Asked) -> bool:
    settings = state.identity.settings
    chosen = (settings.approvals_reviewer, settings.approval_policy) == (
        "auto_review",
        "on-request",
    )
    return isinstance(asked.body, Approval) and (
        chosen or bool(asked.terms and asked.terms.required)
    )


def take_on(draft: Draft, raised: PromptRaised) -> None:
    item_id, terms = raised.item_id, raised.terms
    if denials.let_through(draft, raised):
        return
    shown = Review("inProgress", 0, ids.short_id(draft.state.identity.epoch, item_id))
    draft.emit(replace(raised, body=replace(raised.body, review=shown)))
    draft.emit(ReviewOpened(item_id))
    if terms is None or terms.oversized:
        _fail(draft, draft.state.guardian.reviews[-1], "aborted", words.TOO_LARGE)


def ask(draft: Draft, command: AskReview | Trial) -> Refusal | None:
    """A direct review decides nothing, and leaves the journal as it is."""
    if draft.state.lifecycle.archived:
        return Refusal(refusals.INVALID, "The session is archived. Unarchive it first.")
    if len(draft.state.guardian.reviews) >= MAX_AT_ONCE:
        message = f"{MAX_AT_ONCE} reviews of this session are already under way."
        return Refusal(refusals.CAPACITY, message, retryable=True)
    if refusal := lifecycle.release_hold(draft):
        return refusal
    draft.emit(ReviewOpened(command.review_id, command.subject))
    return None


def take(draft: Draft, given: FromReviewer) -> None:
    """What is no longer owed, such as a late verdict, is ignored."""
    if isinstance(given, Dismissed):
        reviewers.dismissed(draft, given.effect_id)
        return
    answers = given.effect_id if isinstance(given, Briefed) else given.attempt_id
    review = next((r for r, effect in _work(draft.state) if effect.id == answers), None)
    if review is None:
        return
    if isinstance(given, Assessed):
        _conclude(draft, review, given)
    elif given.brief:
        reviewers.assign(draft, replace(review, shown=_shown(draft.state, review)), given.brief)
    else:
        _fail(draft, review, "failed", given.cause or "")


def _conclude(draft: Draft, review: OpenReview, given: Assessed) -> None:
    assert review.assignment is not None
    verdict, fault = given.assessment, given.fault or OUTDATED
    is_current = given.basis == review.assignment.brief.basis and not review.news
    if verdict and (is_current or verdict.outcome == "deny"):
        _decide(draft, review, verdict, given)
        return
    if fault.spoils:
        reviewers.retire(draft, "worn")
    attempts = review.shown.attempts
    if not fault.passing or attempts >= MAX_ATTEMPTS:
        _fail(draft, review, "failed", fault.cause, given.usage)
        return
    spread = 1 + JITTER * (2 * ids.share(given.attempt_id) - 1)
    delay_ms = max(round(FIRST_RETRY_MS * 2 ** (attempts - 1) * spread), fault.retry_after_ms)
    draft.emit(ReviewPaused(review.id, fault.cause, delay_ms, given.usage))


def _decide(draft: Draft, review: OpenReview, verdict: Assessment, given: Assessed) -> None:
    allowed = verdict.outcome == "allow"
    ended = _ending(draft.state, review, "approved" if allowed else "denied", given.usage)
    draft.emit(replace(ended, review=replace(ended.review, assessment=verdict), point=given.point))
    if (prompt := draft.state.approvals.find(review.id)) is None:
        return
    if allowed:
        denials.settle(draft, prompt, "accept", denials.GUARDIAN)
    else:
        denials.deny(draft, prompt, verdict)


def _fail(
    draft: Draft, review: OpenReview, status: ReviewStatus, cause: str, usage: Usage | None = None
) -> None:
    draft.emit(replace(_ending(draft.state, review, status, usage), cause=cause))
    if (prompt := draft.state.approvals.find(review.id)) is None:
        return
    is_required = prompt.terms is not None and prompt.terms.required
    is_final = draft.state.identity.settings.headless or (is_required and status == "aborted")
    denials.warn(draft, prompt, words.failure_warning(cause, declined=is_final))
    if is_final:
        denials.decline(draft, prompt, "host", words.failure_for_agent(prompt, cause))


def _shown(state: State, review: OpenReview) -> Review:
    prompt = state.approvals.find(review.id)
    return prompt.review if prompt and prompt.review else review.shown


def _ending(
    state: State, review: OpenReview, status: ReviewStatus, usage: Usage | None = None
) -> ReviewEnded:
    shown = replace(_shown(state, review), status=status)
    total = add(review.usage, usage or Usage())
    return ReviewEnded(review.id, shown, total, direct=review.subject is not None)


def abort(draft: Draft, review_id: str, cause: str) -> None:
    if review := draft.state.guardian.find(review_id):
        draft.emit(replace(_ending(draft.state, review, "aborted"), cause=cause))


def react(draft: Draft) -> None:
    for review in draft.state.guardian.reviews:
        state, prompt = draft.state, draft.state.approvals.find(review.id)
        if review.subject:
            if state.lifecycle.hold:
                abort(draft, review.id, "The session was closed.")
        elif prompt is None:
            abort(draft, review.id, "The agent no longer asks.")
        elif state.process.phase != "ready" or (state.turns.open and state.turns.open.interrupt):
            abort(draft, review.id, "The turn was stopped.")
            _cancel(draft, prompt)
    reviewers.react(draft)


def _cancel(draft: Draft, prompt: Prompt) -> None:
    # A sub-agent is not stopped with the turn, and would wait for good.
    resolution = Resolution("cancelled", None, None, draft.now_ms)
    draft.emit(PromptSettled(prompt.item_id, resolution, refused=prompt.turn_id is None))


def _work(state: State) -> Iterator[tuple[OpenReview, effects.Effect]]:
    for review in state.guardian.reviews[:MAX_AT_ONCE]:
        step = f"{review.id}:{review.shown.attempts}"
        if assignment := review.assignment:
            prompt = state.approvals.find(review.id)
            held = Held(prompt.request, prompt.terms.key) if prompt and prompt.terms else None
            yield review, Assess(assignment.id, assignment, held, review.subject)
        elif review.delay_ms is None:
            # Each message makes it another effect, so that no brief predates one.
            yield review, Prepare(f"prepare:{step}:{review.news}", review.subject)
        else:
            yield review, effects.Timer(f"again:{step}", "millisecond", review.delay_ms)


def _deadline(review: OpenReview) -> effects.Timer:
    return effects.Timer(f"verdict:{review.id}", "review", 1, review.opened_at)


def pending(state: State) -> Iterator[effects.Effect]:
    yield from reviewers.pending(state)
    yield from (effect for _, effect in _work(state))
    yield from map(_deadline, state.guardian.reviews)


def on_timer(draft: Draft, timer: effects.Timer) -> None:
    state = draft.state
    if timer.kind == "unload":
        reviewers.retire(draft, "unloaded")
    elif timer.kind == "review":
        (late,) = (review for review in state.guardian.reviews if _deadline(review) == timer)
        _fail(draft, late, "timedOut", "The reviewer gave no verdict in time.")
    else:
        (paused,) = (review for review, effect in _work(state) if effect == timer)
        draft.emit(ReviewResumed(paused.id))


def guarded(state: State) -> tuple[tuple[str, str], ...]:
    """The short and item ids of the approvals that are under review, or were lately denied."""
    reviews = {each.item_id: each.review for each in state.denials.kept}
    reviews |= {
        p.item_id: p.review for p in state.approvals.open if p.review and not p.needs_person
    }
    return tuple((review.id or "", item_id) for item_id, review in reviews.items())


def evolve(guardian: Guardian, event: Event, at: int) -> Guardian:
    guardian = reviewers.evolve(guardian, event)
    match event:
        case ReviewOpened(review_id, subject):
            opened = OpenReview(review_id, subject, at)
            return replace(guardian, reviews=(*guardian.reviews, opened))
        case ReviewAttempted(review_id, shown, assignment):
            return _changed(guardian, review_id, shown=shown, assignment=assignment, news=0)
        case ReviewPaused(review_id, _, delay_ms, usage) if own := guardian.find(review_id):
            spent = add(own.usage, usage)
            return _changed(guardian, review_id, assignment=None, delay_ms=delay_ms, usage=spent)
        case ReviewResumed(review_id):
            return _changed(guardian, review_id, delay_ms=None)
        case ReviewEnded(review_id):
            others = tuple(review for review in guardian.reviews if review.id != review_id)
            return replace(guardian, reviews=others)
        case MessageQueued(origin=None) if guardian.reviews:
            told = tuple(replace(r, news=r.news + (r.subject is None)) for r in guardian.reviews)
            return replace(guardian, reviews=told)
    return guardian


def _changed(guardian: Guardian, review_id: str, **changes: object) -> Guardian:
    reviews = tuple(replace(r, **changes) if r.id == review_id else r for r in guardian.reviews)
    return replace(guardian, reviews=reviews)


SLICE = Slice[State](
    "guardian",
    evolve,
    inputs={AskReview: ask, FromReviewer: take},
    react=react,
    pending=pending,
    on_timer=on_timer,
    keeps_awake=lambda state: state.guardian.is_engaged,
    index=lambda state: (Row(GUARDED, short_id) for short_id, _ in guarded(state)),
    show=show.SHOW,
)
