"""Calls that overlap. The toolbox and the store are real, and the test holds up the machine."""

import json
import threading
from concurrent.futures import Future
from types import SimpleNamespace

import pytest

from moorage.actors.machine import workspaces
from moorage.actors.machine.launcher import Agent
from moorage.actors.machine.site import HeldUpError
from moorage.actors.task_tools import toolbox
from moorage.actors.task_tools.jobs import Caller, Job
from moorage.actors.task_tools.toolbox import Begin, CallOff, Toolbox
from moorage.actors.tuning import Tuning
from moorage.events.decider.lifecycle.types import Create
from moorage.events.model.places import Delay
from moorage.storage import queries
from tests.support.rig import identity
from tests.support.waits import PATIENCE_S, until


class SlowMachine:
    """Its git waits, for the threads of `session-1`, until the test lets it go."""

    launcher = SimpleNamespace(agent=Agent, environment=lambda *_: {})

    def __init__(self):
        self.waiting, self.go, self.errors = [], threading.Event(), []

    def do(self, work, own, *arguments, **more):
        if work is not workspaces.with_files:
            return work(self, own, *arguments, **more)
        if own.root == "session-1":
            self.waiting.append(own.session_id)
            self.go.wait()
        if self.errors:
            raise self.errors.pop()
        return own


class Tools:
    def __init__(self, rig, **limits):
        self.rig, self.machine = rig.create(), SlowMachine()
        runtime = SimpleNamespace(
            store=rig.store, tuning=Tuning(**limits), machine=lambda _: self.machine
        )
        self.toolbox = Toolbox(runtime, self.route).launch()

    def route(self, key, request):
        thread = self.rig.beside(key)
        reply = thread.do(request.command)
        if isinstance(request.command, Create):
            thread.open()
        request.reply.set_result(reply)

    def call(self, name, tool="create_thread", caller=None, **arguments):
        own, result = caller or identity(), Future()
        job = Job(Caller(own, own.session_id), name, self.rig.now)
        self.toolbox.tell(Begin(name, job, tool, {"prompt": name} | arguments, result.set_result))
        return result

    def threads(self):
        with self.rig.store.read() as txn:
            listed = [each for _, each in queries.listed(txn, archived=False)]
        return {each.session_id for each in listed if each.source == "task"}


@pytest.fixture
def start(rig, request):
    def start(**limits):
        tools = Tools(rig, **limits)
        request.addfinalizer(tools.toolbox.stop)
        request.addfinalizer(tools.machine.go.set)
        return tools

    return start


def thread_of(call):
    return json.loads(call.result(PATIENCE_S).text)["threadId"]


def test_a_slow_create_holds_up_no_other_sessions_call(start, rig):
    tools, other = start(), rig.beside("session-2").create().state.identity
    slow = tools.call("slow")
    until(lambda: tools.machine.waiting)

    quick = thread_of(tools.call("quick", caller=other))
    assert thread_of(tools.call("more", "send_message_to_thread", other, threadId=quick)) == quick
    assert not slow.done()
    tools.machine.go.set()
    assert {quick, thread_of(slow)} == tools.threads()


@pytest.mark.parametrize("bound", ["max_running_threads", "thread_messages_per_minute"])
def test_a_bound_counts_the_threads_that_are_still_being_made(start, bound):
    tools = start(**{bound: 2})
    calls = [tools.call(f"call-{number}") for number in range(6)]
    until(lambda: (len(tools.machine.waiting), sum(map(Future.done, calls))) == (2, 4))

    assert all(bound in each.result().text for each in calls if each.done())
    admitted = [each for each in calls if not each.done()]
    tools.machine.go.set()
    assert set(map(thread_of, admitted)) == tools.threads()
    assert bound in tools.call("later").result(PATIENCE_S).text


def test_a_thread_that_would_be_too_deep_is_refused_while_another_is_being_made(start):
    tools = start(max_thread_depth=1)
    tools.call("slow")
    (thread,) = until(lambda: tools.machine.waiting)

    deeper = tools.call("deeper", caller=identity(thread, lineage=("session-1",), depth=1))
    assert "max_thread_depth" in deeper.result(PATIENCE_S).text


def test_a_call_that_is_called_off_makes_no_thread_and_gives_up_its_place(start):
    tools = start(max_running_threads=1)
    first = tools.call("first")
    until(lambda: tools.machine.waiting)
    tools.toolbox.tell(CallOff("first"))
    second = tools.call("second")
    until(lambda: len(tools.machine.waiting) == 2)

    tools.machine.go.set()
    assert {thread_of(second)} == tools.threads()
    assert not first.done()


def test_a_call_that_is_tried_again_does_not_stand_in_its_own_way(start, monkeypatch):
    monkeypatch.setattr(toolbox, "RECHECK_S", 0)
    tools = start(max_running_threads=1)
    tools.machine.errors.append(HeldUpError(Delay("node", "the node")))
    tools.machine.go.set()

    thread = thread_of(tools.call("again"))
    assert tools.machine.waiting == [thread] * 2
