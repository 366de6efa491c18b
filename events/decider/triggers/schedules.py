"""When a schedule runs. Its slots come in as facts, so a replay needs no table of time zones.

An alarm has the calendar read, which fires the latest slot that is due, whose task is then owed.
"""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from moorage.events.decider.operations import rules as operations
from moorage.events.decider.schema import TriggerDraft, TriggerState
from moorage.events.decider.triggers import rules, show
from moorage.events.decider.triggers.types import (
    CURSOR,
    AddTrigger,
    CalendarRead,
    CalendarWanted,
    ClockWentBack,
    Clockwork,
    Firing,
    NextSlotSet,
    PauseSchedule,
    ReadCalendar,
    RemoveTrigger,
    RunFired,
    RunNoted,
    RunNow,
    RunTried,
    SchedulePaused,
    StartRun,
    TriggerRemoved,
)
from moorage.events.model import effects, refusals
from moorage.events.model.operation import OperationOpened
from moorage.events.model.refusals import Refusal
from moorage.events.model.slice import Slice
from moorage.events.model.stream import Restored, Row
from moorage.events.model.triggers import TriggerRun
from moorage.events.text.wording import short_id

LATE_HOURS = 12
LATE_MS = LATE_HOURS * 3_600_000
MAX_COUNTED = 1000  # of missed slots in a row
MAX_FIRINGS = 8


def _go_on_from_now(draft: TriggerDraft, _: object = None) -> None:
    own = draft.state.trigger.definition
    if own and own.timing and not draft.state.clockwork.is_paused:
        draft.emit(CalendarWanted(draft.new_id("calendar"), draft.now_ms))


def pause(draft: TriggerDraft, command: PauseSchedule) -> Refusal | None:
    """The slots that pass meanwhile are not made up for."""
    if draft.state.trigger.definition is None:
        return rules.GONE
    if command.is_paused != draft.state.clockwork.is_paused:
        draft.emit(SchedulePaused(command.is_paused))
        _go_on_from_now(draft)
    operations.acknowledge(draft, command.operation)
    return None


def run_now(draft: TriggerDraft, command: RunNow) -> Refusal | None:
    if draft.state.trigger.definition is None:
        return rules.GONE
    if len(draft.state.clockwork.firings) >= MAX_FIRINGS:
        return Refusal(refusals.CAPACITY, f"{MAX_FIRINGS} runs are being started. Wait for those.")
    draft.emit(OperationOpened(command.operation, "other", 0))
    draft.emit(RunFired(Firing(draft.new_id("run"), draft.now_ms, command.operation.id)))
    return None


def clock_went_back(draft: TriggerDraft, _: ClockWentBack) -> None:
    """Or one that saw a clock a year ahead would sleep for that year. No slot starts twice."""
    if (cursor := draft.state.clockwork.cursor) and cursor.after > draft.now_ms:
        _go_on_from_now(draft)


def restored(draft: TriggerDraft, _: Restored) -> None:
    """What was due since the backup may have run, and the store no longer knows."""
    _call_off(draft, "The store was restored from a backup.")
    _go_on_from_now(draft)


def _removing(draft: TriggerDraft, _: RemoveTrigger) -> None:
    _call_off(draft, "The schedule was removed.")


def _call_off(draft: TriggerDraft, reason: str) -> None:
    for firing in draft.state.clockwork.firings:
        _end(draft, firing, TriggerRun(firing.at, "skipped", reason=reason))


def _end(draft: TriggerDraft, firing: Firing, run: TriggerRun) -> None:
    rules.note(draft, run, firing.id)
    if firing.operation_id:
        operations.settle(draft, firing.operation_id, run)


def alarms(state: TriggerState) -> Iterator[effects.Alarm]:
    cursor = state.clockwork.cursor
    if isinstance(cursor, NextSlotSet) and cursor.next_at is not None:
        yield effects.Alarm(cursor.id, cursor.next_at)


def on_timer(draft: TriggerDraft, _: effects.Alarm) -> None:
    assert draft.state.clockwork.cursor is not None
    draft.emit(CalendarWanted(draft.new_id("calendar"), draft.state.clockwork.cursor.after))


def pending(state: TriggerState) -> Iterator[effects.Effect]:
    """One thing at a time, so that each run knows of the one before it."""
    own, clockwork = state.trigger.definition, state.clockwork
    if own and clockwork.firings:
        firing = clockwork.firings[0]
        yield StartRun(firing.id, own, firing, state.trigger.session_id)
    elif own and own.timing and isinstance(clockwork.cursor, CalendarWanted):
        yield ReadCalendar(clockwork.cursor.id, own.timing, clockwork.cursor.after)


def on_reply(draft: TriggerDraft, effect: object, reply: CalendarRead | RunTried) -> None:
    if isinstance(reply, CalendarRead):
        _calendar_read(draft, reply)
    else:
        assert isinstance(effect, StartRun)
        _end(draft, effect.firing, _run_of(effect.firing, reply))


def _calendar_read(draft: TriggerDraft, read: CalendarRead) -> None:
    if read.trouble:
        rules.note(draft, TriggerRun(draft.now_ms, "failed", reason=read.trouble))
    is_in_time = read.due > 0 and draft.now_ms - read.latest <= LATE_MS
    if missed := read.due - is_in_time:
        count = f"{missed:,}" if read.due < MAX_COUNTED else f"{MAX_COUNTED - 1} or more"
        when = "at that time" if missed == 1 else f"for {count} slots from then on"
        reason = f"The host was down or asleep {when}."
        rules.note(draft, TriggerRun(read.first, "missed", reason=reason))
    if is_in_time:
        draft.emit(RunFired(Firing(draft.new_id("run"), read.latest)))
    draft.emit(NextSlotSet(draft.new_id("slot"), read.until, read.next_at))


def _run_of(firing: Firing, tried: RunTried) -> TriggerRun:
    match tried.found:
        case "stored":
            return TriggerRun(firing.at, "started", tried.session_id)
        case "known":
            return TriggerRun(firing.at, "skipped", reason="That slot has had its run already.")
        case "busy":
            reason = f"The last run, {short_id(tried.session_id or '')}, had not ended."
            return TriggerRun(firing.at, "skipped", reason=reason)
    return TriggerRun(firing.at, "failed", reason=tried.error)


def index(state: TriggerState) -> Iterator[Row]:
    if cursor := state.clockwork.cursor:
        yield Row(CURSOR, f"{cursor.after:020}")


def evolve(own: Clockwork, event: object, at: int) -> Clockwork:
    match event:
        case TriggerRemoved():
            return Clockwork()
        case SchedulePaused(is_paused):
            return replace(own, is_paused=is_paused, cursor=None)
        case CalendarWanted() | NextSlotSet():
            return replace(own, cursor=event)
        case RunFired(firing):
            return replace(own, firings=(*own.firings, firing))
        case RunNoted(firing_id=ended) if ended:
            return replace(own, firings=tuple(each for each in own.firings if each.id != ended))
    return own


SLICE = Slice[TriggerState](
    "clockwork",
    evolve,
    inputs={
        PauseSchedule: pause,
        RunNow: run_now,
        ClockWentBack: clock_went_back,
        Restored: restored,
    },
    before={RemoveTrigger: _removing},
    after={AddTrigger: _go_on_from_now},
    pending=pending,
    alarms=alarms,
    on_timer=on_timer,
    on_reply=on_reply,
    index=index,
    show=show.SHOW_SCHEDULE,
)
