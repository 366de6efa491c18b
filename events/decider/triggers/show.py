"""How a schedule or a webhook is told."""

from __future__ import annotations

from moorage.events.decider.triggers.types import (
    RunFired,
    RunNoted,
    ScheduleEvent,
    SchedulePaused,
    TriggerAdded,
    TriggerEvent,
)
from moorage.events.model.show import Show, Story, Told
from moorage.events.text.wording import short_id

KIND = "session"


def words(event: TriggerEvent, story: Story) -> Told:
    match event:
        case TriggerAdded(own):
            return Told("person", KIND, f"adds the {own.kind} {own.name}")
        case RunNoted(run) if run.reason:
            return Told("host", KIND, f"counts a run as {run.outcome}. {run.reason}", True)
        case RunNoted(run):
            return Told("host", KIND, f"queues the task {short_id(run.session_id or '')}")
    return Told("person", KIND, "removes it")


def schedule_words(event: ScheduleEvent, story: Story) -> Told:
    match event:
        case SchedulePaused(is_paused):
            return Told("person", KIND, "pauses it" if is_paused else "resumes it")
        case RunFired(firing) if firing.operation_id:
            return Told("person", KIND, "asks for a run")
        case RunFired():
            return Told("host", KIND, "sees that a slot has come")
    return Told("host", KIND, None)


SHOW = Show(TriggerEvent, words)
SHOW_SCHEDULE = Show(ScheduleEvent, schedule_words)
