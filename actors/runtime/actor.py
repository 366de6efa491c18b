"""What every actor needs beyond pykka: typed mail, a timer, and word of its end."""

from __future__ import annotations

import logging
import queue
import threading
import time
from typing import Any, Generic, TypeVar

import pykka
from pykka._envelope import Envelope

from moorage.storage.errors import DamagedError

M = TypeVar("M")
M_contra = TypeVar("M_contra", contravariant=True)

logger = logging.getLogger(__name__)

_WAKE = object()


class Ref(Generic[M_contra]):
    def __init__(self, ref: pykka.ActorRef[Any]) -> None:
        self._ref = ref

    def tell(self, message: M_contra) -> bool:
        """False if the actor has ended. Its supervisor deals with that, not each sender."""
        try:
            self._ref.tell(message)
        except pykka.ActorDeadError:
            return False
        return True

    def stop(self) -> None:
        self._ref.stop(block=False)

    def is_alive(self) -> bool:
        return self._ref.is_alive()


class _Inbox:
    """Yields a wake-up at `wake_at`, so that timers need no thread of their own."""

    def __init__(self) -> None:
        self._queue: queue.SimpleQueue[Envelope[Any]] = queue.SimpleQueue()
        self.put = self._queue.put
        self.empty = self._queue.empty
        self.depth = self._queue.qsize
        self.wake_at: float | None = None

    def get(self) -> Envelope[Any]:
        if self.wake_at is None:
            return self._queue.get()
        if (remaining_s := self.wake_at - time.monotonic()) > 0:
            try:
                return self._queue.get(timeout=remaining_s)
            except queue.Empty:
                pass
        self.wake_at = None
        return Envelope(_WAKE)


def deepest_mailboxes() -> dict[str, int]:
    """For each class of actor that is running."""
    depths: dict[str, int] = {}
    for ref in pykka.ActorRegistry.get_all():
        if isinstance(ref.actor_inbox, _Inbox):
            name = ref.actor_class.__name__
            depths[name] = max(depths.get(name, 0), ref.actor_inbox.depth())
    return depths


class Actor(pykka.ThreadingActor, Generic[M]):
    """An error in any hook ends the actor, and `on_exit` hears of it."""

    use_daemon_thread = True
    actor_inbox: Any

    def __init__(self) -> None:
        super().__init__()
        self.ref: Ref[M] = Ref(self.actor_ref)
        self.log_fields: dict[str, str] = {}
        self._failure: BaseException | None = None
        self._turn = threading.Lock()  # held by whichever thread runs this actor's code
        self._turn.acquire()

    def launch(self) -> Ref[M]:
        """Like pykka's `start`, but the constructor's arguments get type-checked."""
        pykka.ActorRegistry.register(self.actor_ref)
        self._start_actor_loop()
        return self.ref

    def borrow(self) -> bool:
        """Lets the caller act as this actor until `give_back`, if it is running and idle.

        A borrower may overtake a message that is just arriving, and must not call `wake_in`.
        """
        if not (self.actor_inbox.empty() and self._turn.acquire(blocking=False)):
            return False
        if self._failure:
            self._turn.release()
        return not self._failure

    def give_back(self) -> None:
        self._turn.release()

    def handle(self, message: M) -> None:
        raise NotImplementedError

    def on_wake(self) -> None:
        pass

    def on_exit(self, failure: BaseException | None) -> None:
        pass

    def wake_in(self, delay_s: float | None) -> None:
        self.actor_inbox.wake_at = None if delay_s is None else time.monotonic() + delay_s

    def on_receive(self, message: Any) -> None:
        with self._turn:
            try:
                if message is _WAKE:
                    self.on_wake()
                else:
                    self.handle(message)
            except BaseException as error:
                self._failure = error
                if isinstance(error, Exception):
                    raise
                # Or pykka would stop every actor in the process.
                raise RuntimeError(f"{error!r} in {self}") from error

    @staticmethod
    def _create_actor_inbox() -> Any:
        return _Inbox()

    def _handle_failure(self, exception_type: Any, exception_value: Any, traceback: Any) -> None:
        self._failure = exception_value
        trace = None if isinstance(exception_value, DamagedError) else exception_value  # no bug
        name = type(self).__name__
        logger.error("%s failed: %s", name, exception_value, exc_info=trace, extra=self.log_fields)
        pykka.ActorRegistry.unregister(self.actor_ref)
        self.actor_stopped.set()

    def _actor_loop_setup(self) -> None:
        try:
            super()._actor_loop_setup()
        finally:
            self._turn.release()

    def _actor_loop(self) -> None:
        try:
            super()._actor_loop()
        finally:
            self._turn.acquire()
            self.on_exit(self._failure)
