"""The slots of a schedule, by this machine's table of time zones."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import islice, takewhile
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import tzlocal
from cronsim import CronSim, CronSimError

from moorage.events.decider.triggers.schedules import LATE_MS, MAX_COUNTED
from moorage.events.decider.triggers.types import CalendarRead, ReadCalendar
from moorage.events.model.triggers import Timing

EXAMPLE = 'Give minute, hour, day, month and weekday, such as "30 3 * * 1-5" for 03:30 on weekdays.'
MAX_AHEAD_MS = 50 * 365 * 86_400_000  # which is as far as the library looks for a slot
_SHORT_FORMS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


def zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        advice = "Give a name such as Europe/Berlin, America/New_York or UTC."
        raise ValueError(f"There is no time zone {name[:100]!r}. {advice}") from error


def own_zone() -> str:
    with suppress(LookupError, ValueError, OSError):
        return tzlocal.get_localzone_name() or "UTC"
    raise ValueError("This machine's time zone has no name. Give one, such as --tz Europe/Berlin.")


def shown(at_ms: int, tz: str) -> str:
    return f"{datetime.fromtimestamp(at_ms / 1000, zone(tz)):%a %Y-%m-%d %H:%M %Z}"


def check(timing: Timing, now_ms: int) -> None:
    """Raises a ValueError that says what to give instead."""
    if timing.at is not None and not 0 < timing.at < now_ms + MAX_AHEAD_MS:
        raise ValueError("That time is too far off. Give one within the next 50 years.")
    if next(slots(timing, now_ms), None) is not None:
        return
    if timing.at is not None:
        raise ValueError(f"{shown(timing.at, timing.tz)} is past. Give a time that is to come.")
    raise ValueError(f"The cron line {timing.cron!r} never fires. {EXAMPLE}")


def slots(timing: Timing, after_ms: int) -> Iterator[int]:
    """In order, and each once. It raises ValueError."""
    start = datetime.fromtimestamp(after_ms / 1000, zone(timing.tz))
    if timing.cron is None:
        yield from [timing.at] if timing.at and timing.at > after_ms else []
        return
    for moment in _moments(timing.cron, start):
        if (at_ms := round(moment.timestamp()) * 1000) > after_ms:
            yield (after_ms := at_ms)


def _moments(cron: str, start: datetime) -> Iterator[datetime]:
    fields = _SHORT_FORMS.get(cron.lower(), cron).split()
    if len(fields) != 5:
        raise ValueError(f"The cron line {cron[:100]!r} does not have five fields. {EXAMPLE}")
    # With a star, the library would skip or repeat a time along with daylight saving.
    minute, hour = fields[0].replace("*", "0-59"), fields[1].replace("*", "0-23")
    try:
        return CronSim(" ".join((minute, hour, *fields[2:])), start)
    except (CronSimError, ValueError) as error:
        said = f"The cron line {cron[:100]!r} is wrong or never fires: {str(error).lower()}."
        raise ValueError(f"{said} {EXAMPLE}") from error


def read(effect: ReadCalendar, now_ms: int) -> CalendarRead:
    timing, until = effect.timing, max(now_ms, effect.after)

    def due_after(at_ms: int) -> Iterator[int]:
        return takewhile(lambda slot: slot <= until, slots(timing, at_ms))

    try:
        next_at = next(slots(timing, until), None)
        due = list(islice(due_after(effect.after), MAX_COUNTED))
    except ValueError as error:
        advice = "Mend that, and then pause and resume the schedule."
        return CalendarRead(effect.id, until, trouble=f"{error} {advice}")
    if not due:
        return CalendarRead(effect.id, until, next_at)
    latest = max(due_after(max(due[-1], until - LATE_MS - 1)), default=due[-1])
    return CalendarRead(effect.id, until, next_at, len(due), due[0], latest)
