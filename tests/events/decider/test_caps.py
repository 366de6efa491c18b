"""What a cap on spending stops, and how the work goes on. The test plays the agent."""

import time

import pytest
from msgspec.structs import replace

from moorage.actors.prices import PriceSettings
from moorage.actors.tuning import SpendingSettings, Tuning
from moorage.events.decider.caps.rules import GO_ON
from moorage.events.decider.caps.types import ReadCaps, SetCap
from moorage.events.decider.lifecycle.types import Create
from moorage.events.decider.queue import assigning
from moorage.events.decider.queue.types import Admit, CancelTask, RetryTask
from moorage.events.model import observations as seen
from moorage.events.model.caps import CapsWanted
from moorage.events.model.goal import SetGoal, SetGoalStatus
from moorage.events.model.spending import QuotaWindow
from moorage.events.model.tasks import Limits, Task
from moorage.events.projections import summary
from moorage.events.text import amounts, money
from moorage.storage import book, schema, slots, tasks
from tests.events.decider.test_queue import next_up, queued, standing, start, told
from tests.support.rig import identity

PRICED = Tuning(prices={"big": PriceSettings(1, 1), "small": PriceSettings(1, 1)})
HOUR_MS = 3_600_000


@pytest.fixture(autouse=True)
def known_prices(monkeypatch, rig):
    monkeypatch.setattr(type(rig), "settings", PRICED)


def cap(rig, usd, scope="session", key="session-1"):
    rig.do(SetCap(rig.operation(), scope, key, usd))
    rig.apply(ReadCaps())
    return rig


def thread_of(rig, name="thread-1", source="task"):
    own = rig.beside(name)
    return own.create(source=source, parent_session_id="session-1", lineage=("session-1",))


def notified(rig):
    with rig.store.read() as txn:
        return [each for _, each in txn.scan(schema.OUTBOX) if ":cap-" in each.item_id]


def test_a_turn_is_interrupted_at_the_cap_and_goes_on_once_that_is_raised(rig):
    cap(rig.create(), 1).run()
    for _ in range(9):
        rig.charge(0.1)
    assert rig.calls("turn/interrupt") == []

    rig.charge(0.1)
    assert len(rig.calls("turn/interrupt")) == 1
    rig.end(status="interrupted")
    rig.restart_host()
    assert standing(rig) == ("needsPerson", "It has reached its cap of $1.00, with $1.00 spent.")
    assert rig.turns()[0].cost.usd == 1

    cap(rig, 2)
    assert rig.texts_sent("turn/start") == [["go"], [GO_ON]]


def test_a_person_hears_once_at_80_percent_and_once_at_the_cap_whoever_spends(rig):
    cap(rig.create(), 1).run()
    thread = thread_of(rig)
    thread.run()
    rig.charge(0.79)
    assert notified(rig) == []

    thread.charge(0.01)
    rig.charge(0.1)
    assert [each.session_id for each in notified(rig)] == ["thread-1"]
    assert thread.notes("cap")[0].text == "$0.80 of its cap of $1.00 is spent."

    rig.charge(0.1)
    thread.apply(ReadCaps())
    assert [each.session_id for each in notified(rig)] == ["thread-1", "session-1"]
    assert len(thread.calls("turn/interrupt")) == 1


def test_a_goal_starts_no_turn_after_one_whose_end_brings_the_bill(rig):
    cap(rig.create(), 1).change_goal(SetGoal("Do it"))
    rig.begin()
    rig.charge(3, seen.TurnFinished("t1", "completed"))

    assert len(rig.calls("turn/start")) == 1
    assert (rig.goal.status, standing(rig)[0]) == ("active", "needsPerson")
    rig.now += HOUR_MS
    cap(rig, None)
    assert len(rig.calls("turn/start")) == 2
    assert rig.goal.time_used_seconds == 0


def test_work_that_is_done_as_the_cap_is_reached_is_done(rig):
    cap(rig.create(), 1).run()
    rig.charge(3, seen.TurnFinished("t1", "completed"))
    assert standing(rig) == ("ready", None)

    rig.send("more")
    assert (len(rig.calls("turn/start")), standing(rig)[0]) == (1, "needsPerson")
    cap(rig, 4)
    assert rig.texts_sent("turn/start") == [["go"], ["more"]]


def test_nothing_spends_at_a_cap_and_a_clear_forgets_nothing(rig):
    cap(rig.create(), 1).run()
    rig.charge(1)
    rig.end(status="interrupted")

    assert "reached its cap" in rig.reset("compact").message
    rig.reset("clear")
    rig.open()
    rig.change_goal(SetGoal("Another"))
    assert len(rig.calls("turn/start")) == 1

    rig.notify("turn/started", turn={"id": "its-own"})
    assert rig.calls("turn/interrupt")[-1]["params"]["turnId"] == "its-own"


def test_a_thread_that_is_made_at_the_cap_gets_no_turn(rig):
    cap(rig.create(), 1).run()
    rig.charge(1)
    thread = thread_of(rig)
    thread.send("work")

    assert thread.calls("turn/start") == []


def test_a_persons_fork_has_a_cap_of_its_own_of_the_same_size(rig):
    cap(rig.create(), 1).run()
    rig.charge(1)
    fork = rig.beside("fork").create(lineage=("session-1",), slot_of="session-1")
    fork.run()
    fork.charge(0.5)
    assert fork.calls("turn/interrupt") == []
    fork.charge(0.5)
    assert len(fork.calls("turn/interrupt")) == 1


def test_a_goal_that_a_person_pauses_at_the_cap_stays_paused_when_it_is_raised(rig):
    cap(rig.create(), 1).change_goal(SetGoal("Do it"))
    rig.begin()
    rig.charge(1)
    rig.end(status="interrupted")
    rig.change_goal(SetGoalStatus("paused"))
    cap(rig, 2)

    assert len(rig.calls("turn/start")) == 1


def batch_task(rig, name):
    own = rig if name == rig.session_id else rig.beside(name)
    work = assigning.assignment("go", (), None, is_goal=False, budget=None, check=None)
    wanted = CapsWanted(batch="night", batch_usd=1)
    own.do(Create(own.operation(None), identity(name), task=Task(), work=work, caps=wanted))
    return own


def test_tasks_at_their_batchs_cap_hold_no_slot_and_queue_again_once_it_is_raised(rig):
    first, second = batch_task(rig, "session-1"), batch_task(rig, "second")
    start(first).charge(1)
    first.end(status="interrupted")
    assert told(first).outcome == "needsPerson"
    second.apply(Admit(Limits(1), 0))

    assert second.state.process.phase == "none"
    assert told(second).outcome == "needsPerson"
    assert "batch's cap" in second.do(RetryTask(second.operation())).message
    with rig.store.read() as txn:
        assert (slots.working(txn), tasks.count_waiting(txn)) == ([], 0)

    cap(first, 5, "batch", "night")
    second.apply(ReadCaps())
    with rig.store.read() as txn:
        assert (slots.working(txn), tasks.count_waiting(txn)) == ([], 2)


def test_a_task_that_is_cancelled_at_its_cap_does_not_go_on(rig):
    start(batch_task(rig, "session-1")).charge(1)
    rig.end(status="interrupted")
    rig.do(CancelTask(rig.operation()))
    cap(rig, 5, "batch", "night")

    assert (standing(rig)[0], len(rig.calls("turn/start"))) == ("cancelled", 1)


@pytest.fixture
def in_kathmandu(monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Kathmandu")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


def test_only_the_daily_cap_lifts_itself_at_the_next_local_midnight(rig, in_kathmandu):
    type(rig).settings = replace(PRICED, spending=SpendingSettings(2))
    other = rig.beside("other").create()
    cap(rig.create(), 1).run()
    other.run()
    for each in (rig, other):
        each.charge(1)
        each.end(status="interrupted")
    assert (
        standing(other)[1] == "Waiting for the next day, since the daily cap of $2.00 is reached."
    )

    midnight = 1_800_036_900_000  # 18:15 UTC
    assert book.day_of(midnight) != book.day_of(midnight - 1) == book.day_of(rig.now)
    for now, turns in ((midnight - 1, [1, 1]), (midnight, [1, 2])):
        for each in (rig, other):
            each.now = now
            each.apply(ReadCaps())
        assert [len(each.calls("turn/start")) for each in (rig, other)] == turns


def test_a_model_with_no_price_stops_a_capped_session_until_it_has_one(rig):
    cap(rig.create(), 1).observe(seen.Serving("mystery"))
    rig.send("go")
    assert rig.calls("turn/start") == []
    assert '[prices."mystery"]\ninput = ' in rig.notes("cap")[-1].text

    type(rig).settings = Tuning(prices={**PRICED.prices, "mystery": PriceSettings(0, 0)})
    rig.apply(ReadCaps())
    assert len(rig.calls("turn/start")) == 1


def test_an_unpriced_sub_agent_stops_a_capped_session_and_no_other(rig):
    rig.create().run()
    rig.charge(None, model="mystery")
    assert rig.calls("turn/interrupt") == []
    assert money.cost_in_words(summary.summarize(rig.state).session.cost) == "unpriced"

    cap(rig, 1)
    assert len(rig.calls("turn/interrupt")) == 1


def test_an_account_out_of_quota_holds_back_its_own_tasks_until_the_reset(rig):
    start(queued(rig))
    queued(rig, "same-account", priority=9)
    queued(rig, "other-agent", agent="claude")
    elsewhere = rig.beside("other-account")
    who = identity("other-account")
    who = replace(who, account_home=replace(who.account_home, path="/work-login"))
    work = assigning.assignment("go", (), None, is_goal=False, budget=None, check=None)
    elsewhere.do(Create(elsewhere.operation(None), who, task=Task(), work=work))
    reset = rig.now + HOUR_MS
    rig.observe(seen.QuotaRead((QuotaWindow("primary", 100, 300, reset, True),)))

    assert next_up(rig, Limits(), reset - 1) == ["other-agent", "other-account"]
    assert next_up(rig, Limits(), reset)[0] == "same-account"
    rig.end(status="failed", error={"message": "You've hit your usage limit."})
    ending = told(rig)
    assert (ending.outcome, ending.cause) == ("failed", None), "or three would pause the queue"


@pytest.mark.parametrize(
    ("typed", "usd"),
    [("5", 5), ("$5", 5), ("5.00", 5), (" $ 5 ", 5), (".5", 0.5), ("1,000", 1000), ("5 USD", 5)],
)
def test_dollars_are_read_as_people_type_them(typed, usd):
    assert amounts.usd(typed) == usd


@pytest.mark.parametrize(
    "typed", ["-1", "$-1", "five", "nan", "inf", "1e3", "5,00", "0,500", "5€", "", "1000001"]
)
def test_what_is_no_amount_of_dollars_is_refused_with_an_example(typed):
    with pytest.raises(ValueError, match=r"'\$5'"):
        amounts.usd(typed)


@pytest.mark.parametrize(
    ("usd", "words"),
    [
        (0, "$0.00"),
        (0.00004, "<$0.0001"),
        (0.0123, "$0.0123"),
        (0.5, "$0.50"),
        (1234.5, "$1,234.50"),
    ],
)
def test_no_amount_reads_as_free_that_is_not(usd, words):
    assert money.dollars(usd) == words
