"""The actor that wakes a stream, loaded or not, when one of its alarms is due."""

from __future__ import annotations

from concurrent.futures import Future
from itertools import islice

from moorage.actors.runtime.actor import Actor
from moorage.actors.runtime.requests import Do, Reply, Router
from moorage.actors.runtime.shared import Runtime
from moorage.events.model.effects import TimerFired
from moorage.storage import index

# It goes by the index alone, so it sees a new alarm or a step of the clock within this time.
LOOK_EVERY_S = 1
MAX_RUNG_AT_ONCE = 64


class Alarms(Actor[None]):
    restarts = True

    def __init__(self, runtime: Runtime, route: Router) -> None:
        super().__init__()
        self._runtime = runtime
        self._route = route
        self._ringing: dict[tuple[str, str], Future[Reply]] = {}

    def on_launch(self) -> None:
        self.on_wake()

    def on_wake(self) -> None:
        """A row stays until its stream has committed the alarm, so none is lost to a crash."""
        now_ms, delay_s = self._runtime.now_ms(), float(LOOK_EVERY_S)
        self._ringing = {name: reply for name, reply in self._ringing.items() if not reply.done()}
        with self._runtime.store.read() as txn:
            earliest = list(islice(index.alarms(txn), MAX_RUNG_AT_ONCE))
        for alarm, address in earliest:
            if alarm.at_ms > now_ms:
                delay_s = min(delay_s, (alarm.at_ms - now_ms) / 1000)
            elif (address, alarm.id) not in self._ringing:
                reply = self._ringing[address, alarm.id] = Future()
                self._route(address, Do(TimerFired(alarm.id), None, reply))
        self.wake_in(delay_s)
