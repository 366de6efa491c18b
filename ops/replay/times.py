"""Moments as people type them."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta, tzinfo
from typing import NamedTuple

from moorage.ops.errors import UsageError

EXAMPLES = "Give a SEQ such as 42, or a time such as 14:05, '2h ago' or 2026-03-01T14:05Z."
DAY_MS = 24 * 3600 * 1000
_UNITS_S = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_UNIT = r"s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?"
_AMOUNT = re.compile(rf"(\d{{1,9}}(?:\.\d+)?|an? ) ?({_UNIT})(?![a-z]) ?")
_CLOCK = re.compile(
    r"(?P<hour>\d{1,2})(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?P<part>[.,]\d+)?)?)?"
    r" ?(?P<half>[ap]m)? ?(?P<zone>z|utc|[+-]\d\d(?::?\d\d)?)?"
)
_DAY = re.compile(r"(today|yesterday|\d{4}-\d\d-\d\d)(?:[ t](.+))?")


class Span(NamedTuple):
    """The first and last millisecond of a typed time: all of a minute, if no second is given."""

    first_ms: int
    last_ms: int


def parse(typed: str, now_ms: int, session: Span) -> Span:
    """A time with no day is the latest one within the session, or else the nearest to it."""
    text = " ".join(typed.lower().split())
    with suppress(ValueError, OverflowError, OSError):
        if text == "now" or (text.endswith("ago") and not _AMOUNT.sub("", text[:-3] or "?")):
            return Span(*[now_ms - _length_ms(text[:-3])] * 2)
        if dated := _DAY.fullmatch(text):
            today = date.fromtimestamp(now_ms / 1000)
            days = {"today": today, "yesterday": today - timedelta(1)}
            return _on(days.get(dated[1]) or date.fromisoformat(dated[1]), dated[2])
        if re.match(r"\d{8}t", text):
            first_ms = round(datetime.fromisoformat(text.upper()).timestamp() * 1000)
            return Span(first_ms, first_ms + 999)
        last_day = date.fromtimestamp(session.last_ms / 1000)
        spans = [_on(last_day + timedelta(days), text) for days in (1, 0, -1, -2)]
        return min(
            spans, key=lambda s: max(0, s.first_ms - session.last_ms, session.first_ms - s.last_ms)
        )
    raise UsageError(f"{typed[:100]!r} is neither a SEQ nor a time. {EXAMPLES}")


def past(typed: str, now_ms: int) -> int:
    """An age needs no "ago", and a time of day is the latest that has been."""
    for text in (typed, f"{typed} ago"):
        with suppress(UsageError):
            first_ms = parse(text, now_ms, Span(now_ms - DAY_MS, now_ms)).first_ms
            if first_ms <= now_ms:
                return max(0, first_ms)
    advice = "Give one such as 8h, 22:00, yesterday or 2026-03-01."
    raise UsageError(f"--since: {typed[:100]!r} is not a time in the past. {advice}")


def to_come(typed: str, now_ms: int, zone: tzinfo) -> int:
    """A time with no day is the next one in `zone`. It raises ValueError."""
    text, today = (
        " ".join(typed.lower().split()),
        datetime.fromtimestamp(now_ms / 1000, zone).date(),
    )
    with suppress(ValueError, OverflowError, OSError):
        if not _AMOUNT.sub("", span := text.removeprefix("in ").removeprefix("+") or "?"):
            return now_ms + _length_ms(span)
        if dated := re.fullmatch(r"(today|tomorrow|\d{4}-\d\d-\d\d)[ t](?:at )?(.+)", text):
            days = {"today": today, "tomorrow": today + timedelta(1)}
            return _on(days.get(dated[1]) or date.fromisoformat(dated[1]), dated[2], zone).first_ms
        moments = (_on(today + timedelta(days), text, zone).first_ms for days in (-1, 0, 1, 2))
        return min(each for each in moments if each > now_ms)
    advice = "Give one such as 23:00, 'tomorrow 9am', 'in 2h' or '2030-03-01 14:05'."
    raise ValueError(f"{typed[:100]!r} is not a time. {advice}")


def _length_ms(text: str) -> int:
    amounts = _AMOUNT.findall(text)
    seconds = sum((1 if n[0] == "a" else float(n)) * _UNITS_S[unit[0]] for n, unit in amounts)
    return round(seconds * 1000)


def _on(day: date, clock: str | None, usual_zone: tzinfo | None = None) -> Span:
    if clock is None:
        first, after = (datetime.combine(day + timedelta(days), time()) for days in (0, 1))
        return Span(round(first.timestamp() * 1000), round(after.timestamp() * 1000) - 1)
    found = _CLOCK.fullmatch(clock)
    if not found or not (found["minute"] or found["half"]):
        raise ValueError(clock)
    hour = int(found["hour"])
    if found["half"]:
        if not 1 <= hour <= 12:
            raise ValueError(clock)
        hour = hour % 12 + 12 * (found["half"] == "pm")
    zone = {"z": "Z", "utc": "Z", None: ""}.get(found["zone"], found["zone"])
    iso = (
        f"{hour:02}:{found['minute'] or '00'}:{found['second'] or '00'}{found['part'] or ''}{zone}"
    )
    own = time.fromisoformat(iso)
    first_ms = round(datetime.combine(day, own, own.tzinfo or usual_zone).timestamp() * 1000)
    return Span(first_ms, first_ms + (0 if found["part"] else 999 if found["second"] else 59_999))


def shown(at_ms: int) -> str:
    moment = datetime.fromtimestamp(at_ms / 1000).astimezone()
    return moment.isoformat(" ", "milliseconds")
