"""The actors' own duties: batching, isolating faults, restarting, timing."""

import asyncio
import logging
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from types import SimpleNamespace

import pykka
import pytest
from freezegun import freeze_time

from moorage.actors.runtime import steps
from moorage.actors.runtime.monitor import Monitor
from moorage.actors.runtime.requests import Do
from moorage.actors.runtime.shared import wall_clock_ms
from moorage.actors.runtime.supervisor import RESTARTING, Route
from moorage.actors.runtime.writer import Writer
from moorage.actors.session.announcer import Announcer
from moorage.actors.tuning import Tuning
from moorage.actors.wiring import Actors
from moorage.events.decider.lifecycle.types import Close, SetTitle
from moorage.events.model.effects import Timer
from moorage.ops.metrics import Metrics
from moorage.storage import log
from moorage.storage.errors import DamagedError
from moorage.storage.log import Loaded
from tests.support.waits import PATIENCE_S, until


def closed_session(rig):
    rig.create().do(Close("tester"))
    rig.exit()
    return rig


@pytest.fixture
def writer(rig):
    writer = Writer(rig.store, 100, Monitor())
    yield writer
    writer.actor_ref.stop()


def test_waiting_commits_share_a_transaction_and_a_bad_one_fails_alone(rig, writer, monkeypatch):
    rigs = [rig.beside(f"session-{number}").create() for number in range(8)]
    changes = [log.prepare(each.steps.loaded, SetTitle("me", "new"), rig.now) for each in rigs]
    rigs[0].do(SetTitle("me", "takes the position first"))
    committed, write = [], rig.store.write
    monkeypatch.setattr(
        rig.store, "write", lambda work: committed.append(write(work)) or committed[-1]
    )

    with ThreadPoolExecutor(8) as pool:
        results = [pool.submit(writer.commit, change) for change in changes]
        mailboxes = Metrics(rig.store, [], 1).registry.get_sample_value
        pykka.ActorRegistry.register(writer.actor_ref)
        until(lambda: mailboxes("moorage_actor_mailbox_depth", {"actor": "writer"}) == 8)
        pykka.ActorRegistry.unregister(writer.actor_ref)
        writer.launch()

    assert isinstance(results[0].exception(), DamagedError)
    assert [type(each.result()) for each in results[1:]] == [Loaded] * 7
    assert [len(batch) for batch in committed] == [7]


def test_a_batch_does_not_wait_for_ever_for_more(rig, writer, monkeypatch):
    rigs = [rig.beside(f"session-{number}").create() for number in range(2)]
    changes = [log.prepare(each.steps.loaded, SetTitle("me", "new"), rig.now) for each in rigs]

    with ThreadPoolExecutor(2) as pool:
        results = [pool.submit(writer.commit, change) for change in changes]
        until(lambda: writer.actor_inbox.depth() == 2)
        monkeypatch.setattr(writer.actor_inbox, "empty", lambda: False)
        writer.launch()
        assert [type(each.result(PATIENCE_S)) for each in results] == [Loaded] * 2
    monkeypatch.undo()


@pytest.mark.parametrize("fault", [ValueError, asyncio.CancelledError])
def test_a_session_that_fails_is_restarted_and_takes_no_other_with_it(
    rig, writer, monkeypatch, fault, request
):
    closed_session(rig)
    closed_session(rig.beside("session-2"))
    command = steps.Steps.command

    def fragile(self, given, now_ms):
        if given.title == "boom":
            raise fault
        return command(self, given, now_ms)

    monkeypatch.setattr(steps.Steps, "command", fragile)
    metrics = Metrics(rig.store, [], 1)
    runtime = SimpleNamespace(
        store=rig.store,
        tuning=Tuning(),
        settings=Tuning,
        now_ms=wall_clock_ms,
        publish=print,
        monitor=metrics,
        started_after="stop",
        loop=None,
    )
    writer.launch()
    supervisor = Actors(runtime, writer).supervisor.launch()
    request.addfinalizer(supervisor.stop)

    def rename(key, title):
        reply = Future()
        supervisor.tell(Route(key, Do(SetTitle("me", title), None, reply)))
        return reply.result(PATIENCE_S)

    assert rename("session-1", "boom") == RESTARTING
    assert rename("session-2", "fine") is None
    until(lambda: rename("session-1", "recovered") is None)
    rig.restart_host()
    assert rig.state.lifecycle.title == "recovered"
    assert metrics.registry.get_sample_value("moorage_actor_restarts_total") == 1
    until(lambda: not any("SessionActor" in thread.name for thread in threading.enumerate()))


def test_the_wait_behind_a_turn_is_logged_once(rig, caplog):
    rig.create().run()
    for text in ("one", "two"):
        rig.send(text, queue=True)
    announcer = Announcer()
    with caplog.at_level(logging.INFO):
        for change in (change for change in rig.commits if change.commit):
            announcer.announce(change.commit, change.before.state, change.state)
    assert caplog.text.count("waits behind turn 't1'") == 1


@pytest.mark.parametrize(("hours", "delay_s"), [(0, 900), (0.1, 540), (5, 0), (-5, 900)])
def test_a_timer_counts_the_time_before_a_restart_whatever_the_clock_did(hours, delay_s):
    with freeze_time("2027-01-01") as clock:
        unload = Timer("id", "unload", since_ms=wall_clock_ms())
        clock.tick(hours * 3600)
        assert Tuning().delay_s(unload, wall_clock_ms()) == delay_s
        assert Tuning().delay_s(Timer("id", "request"), wall_clock_ms()) == 30
