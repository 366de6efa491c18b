"""A schedule's rules, with the real calendar and a clock that the test sets."""

import random
from datetime import UTC, date, datetime, time, timedelta
from itertools import islice
from zoneinfo import ZoneInfo

import pytest

from moorage.actors.machine import calendar
from moorage.events.decider.kinds import TRIGGER
from moorage.events.decider.triggers import rules
from moorage.events.decider.triggers.types import (
    AddTrigger,
    ClockWentBack,
    Definition,
    PauseSchedule,
    ReadCalendar,
    RemoveTrigger,
    RunNoted,
    RunNow,
    RunTried,
)
from moorage.events.model.effects import TimerFired
from moorage.events.model.operation import OperationSettled, hosts_operation
from moorage.events.model.stream import Restored
from moorage.events.model.triggers import Timing
from moorage.ops.replay import times
from moorage.storage import log
from moorage.storage.log import Loaded

MINUTE, HOUR, DAY = 60_000, 3_600_000, 86_400_000
OPERATION = hosts_operation("tester", 0, "any")


def ms(text, zone="UTC"):
    return round(datetime.fromisoformat(text).replace(tzinfo=ZoneInfo(zone)).timestamp() * 1000)


class Clockwork:
    """It plays the host. `tasks` has the slot of each task that it has stored."""

    def __init__(self, timing, now):
        self.now, self.tasks, self.commits = now, {}, []
        self.is_busy, self.error = False, None
        self.loaded = Loaded("trigger:schedule:nightly", TRIGGER.state())
        self.apply(AddTrigger(OPERATION, Definition("id", "nightly", {}, "tester", timing)))
        self.settle()

    @property
    def state(self):
        return self.loaded.state

    def apply(self, given):
        change = log.prepare(self.loaded, given, self.now)
        self.commits += filter(None, [change.commit])
        self.loaded = Loaded(self.loaded.address, change.state)

    def events(self, kind):
        return [each for commit in self.commits for each in commit.events if isinstance(each, kind)]

    def outcomes(self):
        return [each.run.outcome for each in self.events(RunNoted)]

    def carry_out(self, effect):
        if isinstance(effect, ReadCalendar):
            return calendar.read(effect, self.now)
        if by := self.tasks.get(effect.firing.at):
            return RunTried(effect.id, "stored" if by == effect.id else "known", "session")
        if self.is_busy or self.error:
            return RunTried(effect.id, "error" if self.error else "busy", effect.after, self.error)
        self.tasks[effect.firing.at] = effect.id
        return RunTried(effect.id, "stored", "session")

    def settle(self, crashes=lambda: False):
        """A crash loses the result of an effect that was carried out."""
        self.apply(ClockWentBack())
        while True:
            if owed := TRIGGER.pending(self.state):
                result = self.carry_out(owed[0])
                if not crashes():
                    self.apply(result)
            elif due := [each for each in TRIGGER.alarms(self.state) if each.at_ms <= self.now]:
                self.apply(TimerFired(due[0].id))
            else:
                return

    def at(self, now):
        self.now = now
        self.settle()


def daily_slots(zone, clock):
    """Without the product: the first minute of each day that shows `clock` or more."""
    found, tz = [], ZoneInfo(zone)
    for day in (date(2026, 12, 1) + timedelta(each) for each in range(800)):
        wanted = datetime.combine(day, clock)
        moment = wanted.replace(tzinfo=tz).astimezone(UTC) - timedelta(minutes=75)
        while moment.astimezone(tz).replace(tzinfo=None) < wanted:
            moment += timedelta(minutes=15)
        found.append(round(moment.timestamp() * 1000))
    return found


ZONES = pytest.mark.parametrize(
    ("zone", "clock"),
    [  # each time is skipped once in the year, or repeated once, or both
        ("Europe/Berlin", time(2, 30)),
        ("America/New_York", time(1, 30)),
        ("Australia/Lord_Howe", time(2, 15)),
    ],
)


@ZONES
def test_a_calm_year_has_one_run_a_day(zone, clock):
    first, last = ms("2027-01-01 12:00"), ms("2028-01-01 12:00")
    own = Clockwork(Timing(zone, f"{clock.minute} {clock.hour} * * *"), first)
    while (due := next(TRIGGER.alarms(own.state)).at_ms) < last:
        own.at(due)
    assert list(own.tasks) == [slot for slot in daily_slots(zone, clock) if first < slot < last]
    assert own.outcomes() == ["started"] * 365


@ZONES
def test_a_year_of_outages_and_clock_steps_starts_each_slot_that_it_should_once(zone, clock):
    dice, slots = random.Random(zone), daily_slots(zone, clock)
    real, skew = ms("2027-01-01 12:00"), 0
    own = Clockwork(Timing(zone, f"{clock.minute} {clock.hour} * * *"), real)
    wanted, troubles = set(), 0
    while real < ms("2028-01-01 12:00"):
        before, roll = own.now, dice.random()
        real += dice.randrange(HOUR, 4 * DAY) if roll < 0.015 else dice.randrange(6 * HOUR)
        if skew and roll > 0.7:
            skew = 0
        elif roll > 0.98:
            skew = dice.choice([-3 * DAY, -2 * HOUR, -5 * MINUTE, HOUR, 2 * DAY, 300 * DAY])
        own.now = real + skew
        troubles += not 0 <= own.now - before < 6 * HOUR
        passed = [slot for slot in slots if before < slot <= own.now]
        wanted |= {slot for slot in passed[-1:] if own.now - slot <= 12 * HOUR}
        own.settle(crashes=lambda: dice.random() < 0.2)

    started = [each.run.at for each in own.events(RunNoted) if each.run.outcome == "started"]
    assert sorted(started) == sorted(own.tasks) == sorted(wanted)
    assert (len(wanted) > 250, troubles > 30) == (True, True)
    assert {"missed", "skipped"} <= set(own.outcomes())
    state = TRIGGER.state()
    for commit in own.commits:
        assert TRIGGER.decide(state, commit.input, commit.at) == commit.events
        state = TRIGGER.fold(state, commit)


@pytest.mark.parametrize(
    ("cron", "start", "shown"),
    [
        ("30 2 * * *", "2027-03-27 12:00", ["03:00 CEST", "02:30 CEST", "02:30 CEST"]),
        ("30 2 * * *", "2027-10-30 12:00", ["02:30 CEST", "02:30 CET", "02:30 CET"]),
        ("*/30 2 * * *", "2027-03-27 12:00", ["03:00 CEST", "02:00 CEST", "02:30 CEST"]),
        ("0 */2 * * *", "2027-10-30 23:00", ["02:00 CEST", "04:00 CET", "06:00 CET"]),
        ("@hourly", "2027-10-31 01:10", ["03:00 CET", "04:00 CET", "05:00 CET"]),
    ],
)
def test_a_time_that_daylight_saving_skips_or_repeats_is_one_slot(cron, start, shown):
    slots = islice(calendar.slots(Timing("Europe/Berlin", cron), ms(start)), 3)
    assert [calendar.shown(each, "Europe/Berlin")[15:] for each in slots] == shown


def test_after_a_long_outage_only_the_latest_slot_runs():
    own = Clockwork(Timing("UTC", "* * * * *"), ms("2027-01-01 00:00"))
    own.at(ms("2028-01-01 08:30:20"))
    started, missed = own.state.trigger.runs
    assert (list(own.tasks), started.outcome) == ([ms("2028-01-01 08:30")], "started")
    assert (missed.at, "999 or more slots" in missed.reason) == (ms("2027-01-01 00:01"), True)


@pytest.mark.parametrize(("late", "outcome"), [(12 * HOUR, "started"), (12 * HOUR + 1, "missed")])
def test_a_single_time_runs_unless_it_is_over_twelve_hours_old(late, outcome):
    own = Clockwork(Timing("UTC", at=5 * DAY), DAY)
    own.at(5 * DAY + late)
    own.at(500 * DAY)
    assert (own.outcomes(), rules.condition(own.state)) == ([outcome], "done")


def test_the_slots_of_a_pause_or_from_before_a_restore_are_not_made_up_for():
    own = Clockwork(Timing("UTC", "@daily"), HOUR)
    own.apply(PauseSchedule(OPERATION, True))
    own.at(DAY + HOUR)
    own.apply(PauseSchedule(OPERATION, False))
    own.at(DAY + 2 * HOUR)
    own.now = 2 * DAY + HOUR
    own.apply(Restored("epoch"))
    own.settle()
    own.at(3 * DAY)
    assert list(own.tasks) == [3 * DAY]


def test_only_the_first_of_a_row_of_failures_alerts():
    own = Clockwork(Timing("UTC", "@daily"), HOUR)
    for day, error in enumerate(["gone", "gone", None, "gone"], 1):
        own.error = error
        own.at(day * DAY)
    assert [bool(each.alerts) for each in own.events(RunNoted)] == [True, False, False, True]
    assert rules.condition(own.state) == "failing"


def test_removing_it_answers_whoever_waits_for_a_run_and_leaves_nothing_owed():
    own, asked = Clockwork(Timing("UTC", "@daily"), HOUR), hosts_operation("tester", 0, "run")
    own.apply(RunNow(asked))
    own.apply(RemoveTrigger(OPERATION))
    (answer,) = (each for each in own.events(OperationSettled) if each.operation_id == asked.id)
    assert answer.value["outcome"] == "skipped"
    assert (TRIGGER.pending(own.state), TRIGGER.index(own.state)) == ((), set())


@pytest.mark.parametrize(
    ("timing", "said"),
    [
        (Timing("UTC", "every day"), "does not have five fields.*30 3"),
        (Timing("UTC", "* * * * * *"), "does not have five fields"),
        (Timing("UTC", "61 3 * * *"), "bad minute.*30 3"),
        (Timing("UTC", "*/0 3 * * *"), "bad minute"),
        (Timing("UTC", "0 0 30 2 *"), "never fires"),
        (Timing("UTC", "0 0 */31 2 1#5"), "never fires"),
        (Timing("Berlin", "@daily"), "no time zone 'Berlin'.*Europe/Berlin"),
        (Timing("../../etc/passwd", "@daily"), "no time zone"),
        (Timing("Europe", "@daily"), "no time zone"),
        (Timing("UTC", at=1000), "is past"),
        (Timing("UTC", at=10**18), "too far off"),
    ],
)
def test_a_bad_timing_is_refused_with_an_example(timing, said):
    with pytest.raises(ValueError, match=said):
        calendar.check(timing, DAY)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("23:00", "2027-06-01 23:00"),
        ("9am", "2027-06-02 09:00"),
        ("Tomorrow at 9:30pm", "2027-06-02 21:30"),
        ("in 1h 30m", "2027-06-01 13:30"),
        ("2027-07-01 14:05", "2027-07-01 14:05"),
        ("2027-07-01T14:05Z", "2027-07-01 23:05"),
    ],
)
def test_a_single_time_is_read_in_the_schedules_zone(typed, meant):
    zone = "Asia/Tokyo"
    assert times.to_come(typed, ms("2027-06-01 12:00", zone), ZoneInfo(zone)) == ms(meant, zone)
