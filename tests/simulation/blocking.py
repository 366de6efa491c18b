"""Code that blocks has a thread, but runs only as a step, while the world waits for it."""

import math
import threading
from concurrent.futures import Future

# What only polls may oversleep this much, or the clock would never get anywhere.
POLL_SLACK_S = 20


class _HostIsGone(BaseException):
    pass


class Blocked:
    running = None

    def __init__(self, world, work):
        self.world = world
        self.is_over = self._must_end = False
        self._until, self._wake_at, self.due_at = lambda: True, math.inf, math.inf
        self._error = None
        self._its_turn, self._our_turn = threading.Lock(), threading.Lock()
        self._its_turn.acquire()
        self._our_turn.acquire()
        threading.Thread(target=self._run, args=(work,), daemon=True).start()

    def _run(self, work):
        try:
            self._wait_for_turn()
            work()
        except _HostIsGone:
            pass
        except BaseException as error:
            self._error = error
        self.is_over = True
        self._our_turn.release()

    def _wait_for_turn(self):
        self._its_turn.acquire()
        if self._must_end:
            raise _HostIsGone

    @property
    def can_go_on(self):
        return self._until() or self.world.monotonic >= self._wake_at

    def go_on(self):
        Blocked.running = self
        self._its_turn.release()
        self._our_turn.acquire()
        Blocked.running = None
        if self._error:
            raise self._error

    def kill(self):
        self._must_end = True
        self.go_on()

    def pause(self, until, timeout_s, slack_s):
        self._until, self._wake_at = until, self.world.monotonic + timeout_s
        self.due_at = self._wake_at + slack_s
        self._our_turn.release()
        self._wait_for_turn()


def wait(until=lambda: True):
    """By default it only lets others go first."""
    Blocked.running.pause(until, math.inf, 0)


def sleep(seconds):
    Blocked.running.pause(lambda: False, seconds, 0)


def poll(until, timeout_s):
    Blocked.running.pause(until, timeout_s, POLL_SLACK_S)
    return until()


class PolledEvent(threading.Event):
    def wait(self, timeout):
        return poll(self.is_set, timeout)


class PolledFuture(Future):
    def result(self, timeout):
        poll(self.done, timeout)
        return super().result(0)
