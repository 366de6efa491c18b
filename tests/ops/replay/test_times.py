import time
from datetime import datetime

import pytest

from moorage.ops.errors import UsageError
from moorage.ops.replay import times


@pytest.fixture(autouse=True)
def in_berlin():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


def ms(utc):
    return round(datetime.fromisoformat(f"2027-{utc}Z").timestamp() * 1000)


NOW = ms("07-10T12:00")
OVERNIGHT = times.Span(ms("07-01T20:00"), ms("07-02T04:00"))


@pytest.mark.parametrize(
    ("typed", "first", "length_ms"),
    [
        ("23:30", "07-01T21:30", 60_000),
        ("2:05:07", "07-02T00:05:07", 1000),
        ("02:05:07.250", "07-02T00:05:07.250", 1),
        ("6:05", "07-02T04:05", 60_000),
        ("21:55", "07-01T19:55", 60_000),
        ("11 PM", "07-01T21:00", 60_000),
        ("12:10am", "07-01T22:10", 60_000),
        ("23:30Z", "07-01T23:30", 60_000),
        ("2h ago", "07-10T10:00", 1),
        (" 1h30m  ago", "07-10T10:30", 1),
        ("an hour ago", "07-10T11:00", 1),
        ("1.5 days ago", "07-09T00:00", 1),
        ("now", "07-10T12:00", 1),
        ("yesterday 14:05", "07-09T12:05", 60_000),
        ("2027-03-28", "03-27T23:00", 23 * 3_600_000),
        ("2027-01-05 14:05", "01-05T13:05", 60_000),
        ("2027-01-05T14:05:09Z", "01-05T14:05:09", 1000),
        ("2027-01-05T14:05:09.123456-05:00", "01-05T19:05:09.123", 1),
        ("2027-01-05 14:05:09 +0530", "01-05T08:35:09", 1000),
        ("20270105T140509Z", "01-05T14:05:09", 1000),
    ],
)
def test_a_time_is_taken_as_people_type_it(typed, first, length_ms):
    assert times.parse(typed, NOW, OVERNIGHT) == (ms(first), ms(first) + length_ms - 1)


@pytest.mark.parametrize(
    "typed",
    ["", "ago", "25:00", "13pm", "2 months ago", "-5", "01/02/2027", "2027-02-30", "0001-01-01"],
)
def test_what_could_be_misread_is_refused(typed):
    with pytest.raises(UsageError, match="such as 14:05"):
        times.parse(typed, NOW, OVERNIGHT)
