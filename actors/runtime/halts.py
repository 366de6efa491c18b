"""Telling sessions of a cap that another session has reached, and of one that has room again.

Each session reads the book itself before it decides anything. So this only has to wake those that
hear nothing from their agent meanwhile, and it goes by the index alone.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from itertools import islice

from moorage.actors import prices
from moorage.actors.runtime.actor import Actor
from moorage.actors.runtime.requests import Do, Reply, Router
from moorage.actors.runtime.shared import Runtime
from moorage.actors.tuning import Tuning
from moorage.events.decider.caps.types import CapSet, HaltSet, HaltTold, ReadCaps
from moorage.events.decider.schema import Commit
from moorage.events.model import caps
from moorage.events.model.stream import HALTED, WORKING
from moorage.storage import book, index, queries
from moorage.storage.tables import Transaction

# While any session is halted, an edit of config.toml or a new day is seen within this time.
LOOK_EVERY_S = 1
MAX_TOLD_AT_ONCE = 32
_AFTER_ANY_ADDRESS = "~"


def unpriced(models: Iterable[str], settings: Tuning) -> str | None:
    """It may block."""
    return next((each for each in models if prices.price_of(each, settings.prices) is None), None)


class Halts(Actor[bool]):
    """A message says whether a cap may just have been reached."""

    restarts = True

    def __init__(self, runtime: Runtime, route: Router) -> None:
        super().__init__()
        self._runtime = runtime
        self._route = route
        self._asked: dict[str, Future[Reply]] = {}
        self._may_be_reached = True

    def hear(self, key: str, commit: Commit) -> None:
        """From any thread."""
        if any(isinstance(event, CapSet | HaltSet | HaltTold) for event in commit.events):
            self.ref.tell(True)

    def on_launch(self) -> None:
        self.on_wake()

    def handle(self, message: bool) -> None:
        self._may_be_reached |= message
        if self.actor_inbox.empty():  # one look serves all the mail
            self.on_wake()

    def on_wake(self) -> None:
        self._asked = {key: reply for key, reply in self._asked.items() if not reply.done()}
        settings, now_ms = self._runtime.settings(), self._runtime.now_ms()
        with self._runtime.store.read() as txn:
            due = list(self._at_a_cap(txn, settings, now_ms)) if self._may_be_reached else []
            lifted = (key for key in self._lifted(txn, settings, now_ms) if key not in self._asked)
            due += islice(lifted, max(0, MAX_TOLD_AT_ONCE - len(self._asked)))
            is_any_halted = any(index.texts(txn, HALTED))
        self._may_be_reached = False
        for key in dict.fromkeys(due):
            reply = self._asked[key] = Future()
            self._route(key, Do(ReadCaps(), None, reply))
        self.wake_in(LOOK_EVERY_S if is_any_halted else None)

    @staticmethod
    def _at_a_cap(txn: Transaction, settings: Tuning, now_ms: int) -> Iterator[str]:
        for entry in index.texts(txn, WORKING):
            own = book.caps_on(txn, entry.text, settings.spending.daily_usd, now_ms)
            if any(cap.is_reached for cap in own):
                yield entry.address

    @staticmethod
    def _lifted(txn: Transaction, settings: Tuning, now_ms: int) -> Iterator[str]:
        """One session stands for all that have the same halt, so a long backlog costs no more."""
        start = ""
        while first := next(index.texts(txn, HALTED, "", start), None):
            start, own = first.text + _AFTER_ANY_ADDRESS, queries.need(txn, first.address).summary
            if halt := own.session.halt:
                now = book.caps_on(txn, own.slot, settings.spending.daily_usd, now_ms)
                model = unpriced(filter(None, [halt.unpriced_model]), settings)
                if caps.name_of(caps.halt_at(now, model)) != halt.name:
                    yield from index.find(txn, HALTED, first.text)
