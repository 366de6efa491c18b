"""The one point of admission. It tells waiting sessions of their prerequisites, and when to start.

Like the alarm actor it goes by the index alone, so a crash loses nothing that it would have done.
"""

from __future__ import annotations

import time
from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from itertools import islice

from moorage.actors.runtime.actor import Actor
from moorage.actors.runtime.requests import Do, Reply, Router
from moorage.actors.runtime.shared import Runtime
from moorage.events.decider.queue import line
from moorage.events.decider.queue.types import (
    QUEUE_ADDRESS,
    Admit,
    BatchIsOver,
    QueueEvent,
    TaskAdded,
)
from moorage.events.decider.schema import Commit
from moorage.events.model import refusals
from moorage.events.model.base import Value
from moorage.events.model.refusals import Refusal
from moorage.events.model.stream import AFTER, READY
from moorage.storage import index, slots, tasks
from moorage.storage.errors import DamagedError
from moorage.storage.tables import Transaction

# While anything waits, an edit of config.toml or the end of a pause is seen within this time.
LOOK_EVERY_S = 1
MAX_TOLD_AT_ONCE = 32

Order = tuple[str, Value]  # an address, and what it is told


@dataclass(frozen=True)
class Changed:
    keys: tuple[str, ...]


@dataclass(frozen=True)
class _Answered:
    address: str
    reply: Reply


class Admitter(Actor[Changed | _Answered]):
    restarts = True

    def __init__(self, runtime: Runtime, route: Router) -> None:
        super().__init__()
        self._runtime = runtime
        self._route = route
        self._is_needed = True  # while anything waits
        self._unanswered = 0
        self._rests_until = 0.0
        self._changed: dict[str, None] = {}  # sessions that others may have yet to hear of
        self._left_out: dict[str, float] = {}  # until when: they cannot commit just now

    def hear(self, key: str, commit: Commit) -> None:
        """From any thread. A host whose queue is empty pays no more than this for it."""
        own = [event for event in commit.events if isinstance(event, QueueEvent)]
        if own or self._is_needed:
            after = (each for e in own if isinstance(e, TaskAdded) for each in e.task.after)
            self.ref.tell(Changed((key, *after)))

    def on_launch(self) -> None:
        with self._runtime.store.read() as txn:
            self._changed |= dict.fromkeys(tasks.awaited(txn))
        self.on_wake()

    def handle(self, message: Changed | _Answered) -> None:
        if isinstance(message, Changed):
            self._changed |= dict.fromkeys(message.keys)
        else:
            self._unanswered -= 1
            self._take(message.address, message.reply)
        if self.actor_inbox.empty():  # one look serves all the mail
            self.on_wake()
        else:
            self.wake_in(LOOK_EVERY_S)

    def _take(self, address: str, reply: Reply) -> None:
        if not isinstance(reply, Refusal) or reply.code == refusals.CAPACITY:
            return
        if reply.code == refusals.UNAVAILABLE:
            self._rests_until = time.monotonic() + LOOK_EVERY_S  # the next would fare no better
        else:
            self._left_out[address] = time.monotonic() + LOOK_EVERY_S

    def on_wake(self) -> None:
        now = time.monotonic()
        if self._unanswered > 0 or now < self._rests_until:
            self.wake_in(None if self._unanswered else self._rests_until - now)
            return
        self._left_out = {key: until for key, until in self._left_out.items() if until > now}
        # Set before the look, so that a commit that comes during it is not missed.
        self._is_needed = True
        with self._runtime.store.read() as txn:
            news = list(islice(self._news(txn), MAX_TOLD_AT_ONCE))
            orders = news or list(islice(self._next(txn), 1)) or self._endings(txn)
            has_ready = any(index.texts(txn, READY))
            is_waiting = has_ready or any(index.texts(txn, AFTER))
            self._is_needed = bool(is_waiting or tasks.untold_batches(txn))
        for address, order in orders:
            self._send(address, order)
        self.wake_in(LOOK_EVERY_S if self._left_out or has_ready else None)

    def _news(self, txn: Transaction) -> Iterator[Order]:
        """A session stays on the list until all that wait for it have committed its news."""
        for key in list(self._changed):
            try:
                orders = list(
                    islice(tasks.news_of(txn, key), MAX_TOLD_AT_ONCE + len(self._left_out))
                )
            except DamagedError:
                orders = []
            if not orders:
                del self._changed[key]
            yield from (each for each in orders if each[0] not in self._left_out)

    def _next(self, txn: Transaction) -> Iterator[Order]:
        if any(index.texts(txn, READY)):
            room = slots.room(txn, self._runtime.settings().limits, self._runtime.now_ms())
            for claim in slots.candidates(txn, room, self._left_out):
                if line.in_the_way(room, claim) is None:
                    yield claim.key, Admit(room.limits, len(room.working))

    def _endings(self, txn: Transaction) -> list[Order]:
        if QUEUE_ADDRESS in self._left_out or self._changed:
            return []
        over = (each for each in tasks.untold_batches(txn) if tasks.is_over(txn, each))
        return [(QUEUE_ADDRESS, BatchIsOver(each)) for each in over]

    def _send(self, address: str, order: Value) -> None:
        reply: Future[Reply] = Future()
        reply.add_done_callback(lambda _: self.ref.tell(_Answered(address, reply.result())))
        self._unanswered += 1
        self._route(address, Do(order, None, reply))
