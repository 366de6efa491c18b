"""A session's side of landing: when a try begins, and what follows from its end.

    planned ──▶ working ──▶ landed, unchanged, open or needsPerson
                 ▲   │
                 └───┴── held or sentBack

The steps of a merge are in `merging.py`. Those of a pull request are another slice's, which uses
`under_way`, `report` and `send_back`.
"""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from moorage.events.decider.delivery import rules as delivery
from moorage.events.decider.delivery.types import MessageQueued
from moorage.events.decider.goals import rules as goals
from moorage.events.decider.landing import merging, show
from moorage.events.decider.landing.types import (
    Ending,
    Land,
    Lander,
    LandingAsked,
    LandingBegan,
    LandingDue,
    LandingEnded,
    LandingPlanned,
    LandingReset,
    LandingRestarted,
    LandingStepped,
    Try,
)
from moorage.events.decider.lifecycle import rules as lifecycle
from moorage.events.decider.lifecycle.types import Create, HostStarted
from moorage.events.decider.operations import rules as operations
from moorage.events.decider.output.types import NoteWritten
from moorage.events.decider.schema import Draft, Event, State
from moorage.events.decider.turns import rules as turns
from moorage.events.decider.turns.types import Cancel, TurnStarted
from moorage.events.model import effects, refusals
from moorage.events.model.items import Status
from moorage.events.model.landing import Landing, LandingPlan, LandingState
from moorage.events.model.refusals import Refusal
from moorage.events.model.slice import Point, Slice
from moorage.events.model.stream import Restored
from moorage.events.text.cutting import clip, one_line
from moorage.events.text.landing_wording import note

FIRST_WAIT_MS, LONGEST_WAIT_MS = 2000, 5 * 60_000
REASON_CHARS = 1200
CALLED_OFF = Ending("needsPerson", "The landing was called off.")
NO_WORKTREE = (
    "The session works in your own directory, so it has no branch to land. "
    "Commit its changes there, and start the next one with --worktree."
)


def view(state: State) -> Landing | None:
    return state.landing.shown


def under_way(state: State) -> tuple[LandingPlan, str] | None:
    """While it is `working`: its plan, and an id that no other try has, fit for a file's name."""
    own = state.landing
    return (own.plan, own.current.id) if own.plan and own.current else None


def is_plain(state: State) -> bool:
    """Whether a `land` command asked for it, and not the plan that the session was made with."""
    return state.landing.asked is not None


def is_tried_again(state: State) -> bool:
    """Whether it was held, and is only looking whether that still holds. That is no news."""
    return state.landing.current is not None and state.landing.held_for is not None


def check_of(state: State) -> str | None:
    """The plan's check, or else the goal's."""
    plan, goal = state.landing.plan, state.goals.goal
    return (plan.check if plan else None) or (goal.check if goal else None)


def report(
    draft: Draft,
    state: LandingState,
    reason: str | None = None,
    *,
    commit: str | None = None,
    url: str | None = None,
    into: str | None = None,
) -> None:
    """Ends the try, or says what became of an open pull request, with a note in the journal.

    `url` and `into` are kept from before. `held` is tried again by itself, as a new try.
    """
    _conclude(draft, Ending(state, reason, commit, url), into)


def send_back(draft: Draft, text: str, reason: str, most_attempts: int) -> None:
    """Gives the agent `text`, reopens its goal, and lands again once it has finished.

    `most_attempts` is the host's `land_attempts`. Once they are spent, a person is needed.
    """
    _send_back(draft, Ending("sentBack", reason, advice=text), most_attempts)


def retry(draft: Draft) -> bool:
    """Tries again, with fresh attempts, a landing that has stopped. False if none has."""
    shown = view(draft.state)
    if shown is None or shown.state not in ("held", "needsPerson"):
        return False
    lifecycle.release_hold(draft)
    draft.emit(LandingDue(afresh=True))
    return True


def cancel(draft: Draft, ending: Ending = CALLED_OFF) -> None:
    """Calls off a landing that is under way or held, unless it is too late for that.

    A merge stays `working` until it has tidied up. One that waits for its goal goes on waiting.
    """
    own, current = draft.state.landing, draft.state.landing.current
    if current and current.course:
        is_late = current.step == "advance" or (current.ending and _is_final(current.ending))
        if not is_late:
            merging.end(draft, ending)
    elif current or _is_wanted(draft.state) or (own.shown and own.shown.state == "held"):
        _conclude(draft, ending)


def _is_final(ending: Ending) -> bool:
    return ending.state not in ("held", "sentBack")


def _send_back(draft: Draft, ending: Ending, most_attempts: int) -> None:
    shown, goal = view(draft.state), draft.state.goals.goal
    assert shown is not None
    if shown.attempts >= most_attempts:
        spent = f"It was sent back {shown.attempts} time{'s' * (shown.attempts != 1)}."
        _conclude(draft, replace(ending, state="needsPerson", reason=f"{spent} {ending.reason}"))
    elif draft.state.lifecycle.hold in ("closing", "closed"):
        _conclude(draft, replace(ending, state="needsPerson"))
    else:
        _conclude(draft, ending)
        message_id = draft.new_name("landing")
        text = ending.advice or ""
        if goal and goal.status == "complete":
            goals.set_status(draft, "active", "host")
            text += " Your goal is open again, so call it complete then."
        delivery.tell(draft, message_id, text, queue=True)


def _conclude(draft: Draft, ending: Ending, into: str | None = None) -> None:
    own = draft.state.landing
    assert own.shown is not None
    is_held = ending.state == "held"
    shown = replace(
        own.shown,
        state=ending.state,
        into=into or own.shown.into,
        reason=ending.reason and clip(one_line(ending.reason), REASON_CHARS),
        commit=ending.commit,
        url=ending.url or own.shown.url,
        attempts=own.shown.attempts + (ending.state == "sentBack"),
        check_passed=ending.check_passed,
        holds=own.shown.holds + 1 if is_held else 0,
    )
    if own.landed and ending.commit and ending.commit == own.landed.commit and shown.how == "merge":
        shown = replace(own.landed, into=shown.into)  # found again, and so not checked again
    draft.emit(LandingEnded(shown, ending.broken, ending == CALLED_OFF))
    if not (is_held and shown.reason == own.held_for):
        is_well = ending.state in ("landed", "unchanged", "open") and not shown.deleted_tests
        _note(draft, note(shown), None if is_well else "warning")


def _note(draft: Draft, text: str, tone: str | None = None) -> None:
    draft.emit(NoteWritten(draft.new_id("note"), None, Status(text, "landing", tone)))


def plan(draft: Draft, command: Create) -> None:
    if command.land:
        draft.emit(LandingPlanned(command.land))


def land(draft: Draft, command: Land) -> Refusal | None:
    own = draft.state.landing
    before = (own.plan if own.current else own.standing) or LandingPlan()
    wanted = replace(
        before,
        how=command.how or before.how,
        into=command.into or before.into,
        check=command.check or before.check,
        squash=before.squash if command.squash is None else command.squash,
    )
    if own.current is None:
        if refusal := _objection(draft) or lifecycle.release_hold(draft):
            return refusal
        draft.emit(LandingAsked(wanted, command.is_approved, command.is_parents))
        _begin(draft)
    elif wanted != before:
        advice = "Wait for that, or call it off with `moorage cancel`."
        return Refusal(refusals.CONFLICT, f"It is being landed in another way. {advice}")
    assert draft.state.landing.shown is not None
    operations.done(draft, command.operation, draft.state.landing.shown)
    return None


def _objection(draft: Draft) -> Refusal | None:
    identity = draft.state.identity
    if identity.unplaced:
        return Refusal(refusals.CONFLICT, "The session has not started, so it has nothing to land.")
    if identity.is_reviewer or not (identity.worktree or identity.clone):
        return Refusal(refusals.INVALID, NO_WORKTREE)
    if _is_busy(draft) or draft.state.goals.is_active:
        advice = "Wait for it with `moorage wait`, or interrupt it."
        return Refusal(refusals.CONFLICT, f"The session is still at work. {advice}")
    return None


def _is_busy(draft: Draft) -> bool:
    return draft.state.is_at_work or bool(draft.gate("idle") or draft.state.retention.freeing)


def _is_wanted(state: State) -> bool:
    """Whether a try begins as soon as the session is done."""
    own, goal = state.landing, state.goals.goal
    if own.shown is None or not (own.is_due or own.shown.state in ("planned", "sentBack")):
        return False
    if own.asked:
        return not state.goals.is_active
    return goal.status == "complete" if goal else own.shown.state != "planned"


def _begin(draft: Draft) -> None:
    is_news = draft.state.landing.held_for is None
    draft.emit(LandingBegan(draft.new_name("land")))
    if is_news and (shown := view(draft.state)):
        _note(draft, "Landing its work." if shown.how == "merge" else "Pushing its work.")


def react(draft: Draft) -> None:
    if (own := draft.state.landing).shown is None:
        return
    hold = draft.state.lifecycle.hold
    if hold in ("closing", "closed") or (draft.state.queue.stopped and not own.asked):
        cancel(draft)  # again, if it was too late for that, and the branch has not moved after all
    elif own.shown.state in ("held", "needsPerson") and _has_more_to_do(draft):
        draft.emit(LandingReset())
    elif _is_wanted(draft.state) and not (hold or _is_busy(draft)):
        _begin(draft)


def _has_more_to_do(draft: Draft) -> bool:
    """A `land` was for the work as it was. A standing plan outlasts a person's further word."""
    if draft.state.landing.is_called_off:
        return False
    if is_plain(draft.state):
        return any(isinstance(each, TurnStarted) for each in draft.events)
    return any(isinstance(each, MessageQueued) and not each.origin for each in draft.events)


def _interrupted(draft: Draft, command: Cancel) -> None:
    """What a person has cut short is not done, even if its goal was complete before."""
    if turns.is_stopped_by(draft.state, command) and _is_wanted(draft.state):
        _conclude(draft, Ending("needsPerson", "Its last turn was interrupted."))


def _host_started(draft: Draft, _: HostStarted) -> None:
    """A stop of the host ends a command, whose files are then in no known state."""
    current = draft.state.landing.current
    if draft.state.lifecycle.hold == "shutdown" and current and current.step in ("setup", "check"):
        draft.emit(LandingRestarted("stopped"))


def _restored(draft: Draft, _: Restored) -> None:
    ending = Ending("needsPerson", "The store was restored. `land` sees whether it has landed.")
    if (current := draft.state.landing.current) and current.step == "advance":
        merging.end(draft, ending)
    else:
        cancel(draft, ending)


def pending(state: State) -> Iterator[effects.Effect]:
    own = state.landing
    if own.current and own.plan and own.plan.how == "merge":
        yield from merging.pending(state, replace(own.plan, check=check_of(state)), own.current)


def on_reply(draft: Draft, _: effects.Effect, reply: effects.Result) -> None:
    before = draft.state.landing.current
    assert before is not None
    ending = merging.take(draft, before, reply)
    own, current = draft.state.landing, draft.state.landing.current
    assert current is not None
    if ending is None:
        if before.step == "merge" and current.step == "make" and current.course:
            into, check = current.course.into, current.course.check
            _note(draft, f"Merged with {into} in a scratch worktree. Checking there: {check}")
    elif own.asked and not _is_final(ending) and (ending.advice or own.asked.is_parents):
        _conclude(draft, replace(ending, state="needsPerson"))
    elif ending.state == "sentBack":
        _send_back(draft, ending, current.most_attempts)
    elif ending.state == "held" and ending.reason is None:  # for the same broken target
        _conclude(draft, replace(ending, reason=own.held_for))
    else:
        _conclude(draft, ending)


def alarms(state: State) -> Iterator[effects.Alarm]:
    own = state.landing
    if own.shown and own.shown.state == "held" and not own.is_due:
        wait_ms = min(FIRST_WAIT_MS * 2 ** min(own.shown.holds - 1, 16), LONGEST_WAIT_MS)
        yield effects.Alarm(f"land:{own.ended_at}:{own.shown.holds}", own.ended_at + wait_ms)


def gate(state: State, point: Point) -> str | None:
    return "its work to land" if point in ("turn", "idle") and state.landing.current else None


def _planned(wanted: LandingPlan | None, url: str | None = None) -> Landing | None:
    return Landing("planned", wanted.how, wanted.into, url=url) if wanted else None


def evolve(own: Lander, event: Event, at: int) -> Lander:
    after = _evolved(own, event, at)
    landed = after.shown if after.shown and after.shown.state == "landed" else own.landed
    return after if landed is after.landed else replace(after, landed=landed)


def _evolved(own: Lander, event: Event, at: int) -> Lander:
    if isinstance(event, LandingPlanned):
        return Lander(event.plan, shown=_planned(event.plan))
    if isinstance(event, LandingAsked):
        return Lander(
            own.standing, event, _planned(event.plan, own.shown.url if own.shown else None)
        )
    if (shown := own.shown) is None:
        return own
    match event:
        case LandingReset():
            return Lander(own.standing, shown=_planned(own.standing, shown.url))
        case LandingDue(afresh=True):
            waiting = replace(shown, state="planned", reason=None, attempts=0, holds=0)
            return Lander(own.standing, own.asked, waiting, is_due=True)
        case TurnStarted() if own.asked:  # a person has approved only the work as it was
            return replace(own, asked=replace(own.asked, is_approved=False))
        case LandingDue():
            return replace(own, is_due=True)
        case LandingBegan(try_id):
            shown = replace(shown, state="working", reason=None, commit=None, check_passed=None)
            return replace(own, shown=shown, current=Try(try_id, at), is_due=False)
        case LandingStepped() | LandingRestarted() if own.current:
            current = merging.evolve(own.current, event, at)
            return replace(own, current=current, shown=_as_found(shown, current))
        case LandingEnded(ended, broken):
            return replace(
                Lander(own.standing, own.asked, ended, ended_at=at),
                is_called_off=event.is_called_off,
                held_for=ended.reason if ended.state == "held" else None,
                broken=broken,
                broken_at=at if own.current and own.current.failure else own.broken_at,
            )
    return own


def _as_found(shown: Landing, current: Try) -> Landing:
    if course := current.course:
        shown = replace(shown, into=course.into, check=course.check)
    merge = current.merge
    return (
        replace(shown, deleted_tests=merge.deleted_tests, changes=merge.changes) if merge else shown
    )


SLICE = Slice[State](
    "landing",
    evolve,
    inputs={Land: land},
    before={Cancel: _interrupted, HostStarted: _host_started, Restored: _restored},
    after={Create: plan},
    react=react,
    pending=pending,
    alarms=alarms,
    on_timer=lambda draft, alarm: draft.emit(LandingDue()),
    on_reply=on_reply,
    keeps_awake=lambda state: (
        state.landing.current or (state.lifecycle.hold == "shutdown" and _is_wanted(state))
    ),
    gate=gate,
    show=show.SHOW,
)
