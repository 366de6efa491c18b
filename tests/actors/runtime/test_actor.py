"""How an actor ends: once, alone, and with word of why."""

import asyncio
import queue

import pykka
import pytest

from moorage.actors.runtime.actor import Actor
from tests.support.waits import PATIENCE_S, until


class Fragile(Actor):
    def __init__(self, fails_in=None, error=None):
        super().__init__()
        self.fails_in, self.error, self.heard = fails_in, error, queue.SimpleQueue()

    def reach(self, hook):
        if hook == self.fails_in:
            raise self.error

    def on_launch(self):
        self.reach("on_launch")

    def handle(self, message):
        self.reach("handle")
        self.wake_in(0)

    def on_wake(self):
        self.reach("on_wake")
        self.heard.put("woken")

    def on_exit(self, failure):
        self.heard.put(failure)


@pytest.mark.parametrize("hook", ["on_launch", "handle", "on_wake"])
@pytest.mark.parametrize("fault", [ValueError, asyncio.CancelledError])
def test_an_error_in_any_hook_ends_that_actor_and_no_other(hook, fault, request, caplog):
    other, actor = Fragile(), Fragile(hook, fault("boom"))
    request.addfinalizer(other.launch().stop)
    actor.launch().tell("go")

    assert actor.heard.get(timeout=PATIENCE_S) is actor.error
    assert not actor.ref.tell("more")
    assert not actor.borrow()
    assert actor.actor_ref not in pykka.ActorRegistry.get_all()
    assert caplog.text.count("Fragile failed: boom") == 1
    assert other.ref.tell("go")
    assert other.heard.get(timeout=PATIENCE_S) == "woken"


def test_an_actor_is_borrowed_only_between_its_start_and_its_end():
    actor = Fragile()
    assert not actor.borrow()
    actor.launch()
    until(actor.borrow)
    assert not actor.borrow()

    actor.ref.stop()
    until(lambda: not actor.ref.is_alive())
    assert actor.heard.empty()  # its end waits for the borrower
    actor.give_back()
    assert actor.heard.get(timeout=PATIENCE_S) is None
    assert not actor.borrow()
