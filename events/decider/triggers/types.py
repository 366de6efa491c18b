"""The state, events, inputs and effects of a schedule or a webhook."""

from __future__ import annotations

from typing import Any, Literal

from moorage.events.model.base import Value
from moorage.events.model.effects import Effect, Result
from moorage.events.model.operation import Once
from moorage.events.model.triggers import DeliveryFilter, Timing, TriggerKind, TriggerRun

# In the index: each trigger as "KIND NAME CONDITION", and each schedule by its cursor.
TRIGGER, CURSOR = "trigger", "trigger-cursor"
Condition = Literal["active", "paused", "failing", "done"]


def address_of(kind: TriggerKind, name: str) -> str:
    return f"trigger:{kind}:{name}"


class Definition(Value, frozen=True):
    """`task` is the protocol's `NewTask` as JSON, which no rule looks into.

    `id` tells it from an earlier one of the same name. With no `timing`, it is a webhook.
    """

    id: str
    name: str
    task: dict[str, Any]
    added_by: str
    timing: Timing | None = None
    filter: DeliveryFilter = DeliveryFilter()

    @property
    def kind(self) -> TriggerKind:
        return "schedule" if self.timing else "webhook"


class Firing(Value, frozen=True):
    """A run whose task is yet to be stored. It is for the slot `at`, unless a person asked."""

    id: str
    at: int
    operation_id: str | None = None


class AddTrigger(Once, frozen=True, tag="add_trigger"):
    definition: Definition


class RemoveTrigger(Once, frozen=True, tag="remove_trigger"):
    pass


class NoteDelivery(Once, frozen=True, tag="note_delivery"):
    """Its payload is in its task alone, and so is erased with that."""

    trigger_id: str
    run: TriggerRun


class PauseSchedule(Once, frozen=True, tag="pause_schedule"):
    is_paused: bool


class RunNow(Once, frozen=True, tag="run_schedule_now"):
    pass


class ClockWentBack(Value, frozen=True, tag="clock_went_back"):
    pass


class ReadCalendar(Effect, frozen=True):
    """Which slots lie between `after` and now, and which comes next."""

    timing: Timing
    after: int


class CalendarRead(Result, frozen=True, tag="calendar_read"):
    """`due` slots came up to `until`, of which a long row is not counted to its end."""

    until: int
    next_at: int | None = None
    due: int = 0
    first: int = 0
    latest: int = 0
    trouble: str | None = None


class StartRun(Effect, frozen=True):
    """Stores the run's task, unless the session `after` still works."""

    definition: Definition
    firing: Firing
    after: str | None


class RunTried(Result, frozen=True, tag="run_tried"):
    """It is `known` if another firing has started that slot, and `busy` if `after` still works."""

    found: Literal["stored", "known", "busy", "error"]
    session_id: str | None = None
    error: str | None = None


class TriggerAdded(Value, frozen=True, tag="trigger.added"):
    definition: Definition


class TriggerRemoved(Value, frozen=True, tag="trigger.removed"):
    pass


class RunNoted(Value, frozen=True, tag="trigger.run_noted"):
    """`alerts` names the trigger, if a person is to be told."""

    run: TriggerRun
    firing_id: str | None = None
    alerts: str | None = None


class SchedulePaused(Value, frozen=True, tag="schedule.paused"):
    is_paused: bool


class CalendarWanted(Value, frozen=True, tag="schedule.calendar_wanted"):
    """The slots up to `after` are over and done with."""

    id: str
    after: int


class NextSlotSet(Value, frozen=True, tag="schedule.next_slot_set"):
    id: str
    after: int
    next_at: int | None


class RunFired(Value, frozen=True, tag="schedule.run_fired"):
    firing: Firing


TriggerEvent = TriggerAdded | TriggerRemoved | RunNoted
ScheduleEvent = SchedulePaused | CalendarWanted | NextSlotSet | RunFired
TriggerInput = AddTrigger | RemoveTrigger | NoteDelivery
ScheduleInput = PauseSchedule | RunNow | ClockWentBack | CalendarRead | RunTried


class Trigger(Value, frozen=True):
    """`runs` has the latest, newest first. `session_id` is of the last that started."""

    definition: Definition | None = None
    added_at: int = 0
    runs: tuple[TriggerRun, ...] = ()
    session_id: str | None = None


class Clockwork(Value, frozen=True):
    is_paused: bool = False
    cursor: CalendarWanted | NextSlotSet | None = None
    firings: tuple[Firing, ...] = ()
