"""How landing is told."""

from __future__ import annotations

from moorage.events.decider.goals.types import GoalChanged
from moorage.events.decider.landing.types import (
    LandingAsked,
    LandingBegan,
    LandingDue,
    LandingEnded,
    LandingEvent,
    LandingPlanned,
    LandingRestarted,
    LandingStepped,
    LineEvent,
    LineJoined,
)
from moorage.events.decider.schema import Commit
from moorage.events.model.show import Cause, Show, Story, Told, latest
from moorage.events.text.landing_wording import note

_RESTARTS = {
    "moved": "the branch has moved",
    "lost": "its command was lost",
    "stopped": "the host was stopped",
}


def words(event: LandingEvent, story: Story) -> Told:
    match event:
        case LandingPlanned(plan):
            return Told("person", "landing", f"has its work landed by {plan.how} once it is done")
        case LandingAsked(plan):
            return Told("person", "landing", f"asks for its work to be landed by {plan.how}")
        case LandingBegan():
            return Told("host", "landing", "begins to land its work")
        case LandingStepped():
            return Told("host", "landing", _step(event), event.failure is not None)
        case LandingRestarted(why):
            return Told("host", "landing", f"merges again, since {_RESTARTS[why]}")
        case LandingEnded(landing):
            is_trouble = landing.state in ("held", "sentBack", "needsPerson")
            return Told("host", "landing", f"ends the landing: {note(landing)}", is_trouble)
        case LandingDue(afresh):
            return Told("person" if afresh else "host", "landing", "has the landing tried again")
    return Told("host", "landing", None)


def _step(event: LandingStepped) -> str | None:
    if event.course:
        return f"takes {event.course.work[:10]} into the line for {event.course.into}"
    if event.merge:
        return f"merges it with {event.merge.target[:10]}, which gives {event.merge.commit[:10]}"
    if event.failure:
        return f"tests the target alone. {event.failure.reason}"
    return "is to move the branch" if event.step == "advance" else None


def cause(event: LandingEvent, commit: Commit) -> Cause | None:
    if isinstance(event, LandingBegan):
        return latest(LandingAsked, LandingDue, GoalChanged, LandingEnded)
    if event == LandingDue():
        return latest(LandingEnded)
    is_of_a_try = isinstance(event, LandingStepped | LandingRestarted | LandingEnded)
    return latest(LandingBegan) if is_of_a_try else None


def line_words(event: LineEvent, story: Story) -> Told:
    verb = "joins" if isinstance(event, LineJoined) else "leaves"
    return Told("host", "landing", f"{event.session_id} {verb} the line")


SHOW = Show(LandingEvent, words, cause)
SHOW_LINE = Show(LineEvent, line_words)
