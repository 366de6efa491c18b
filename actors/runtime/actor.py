"""What every actor needs beyond pykka: typed mail, a timer, and word of its end."""

from __future__ import annotations

import logging
import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, Generic, TypeVar, final

import pykka
from pykka._envelope import Envelope

from moorage.storage.errors import DamagedError

M = TypeVar("M")
M_contra = TypeVar("M_contra", contravariant=True)

logger = logging.getLogger(__name__)

RESTART_DELAY_S = 1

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
    """An error in any hook ends the actor, and `on_exit` hears of it.

    One that `restarts` is down for a moment instead. It keeps its mail, and `on_launch` runs again.
    """

    restarts = False
    use_daemon_thread = True
    actor_inbox: _Inbox

    def __init__(self) -> None:
        super().__init__()
        self.ref: Ref[M] = Ref(self.actor_ref)
        self.log_fields: dict[str, str] = {}
        self.is_down = False
        # Held by whichever thread runs this actor's code, and before its start and after its end.
        self._turn = threading.Lock()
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
        return self.actor_inbox.empty() and self._turn.acquire(blocking=False)

    def give_back(self) -> None:
        self._turn.release()

    def on_launch(self) -> None:
        pass

    def handle(self, message: M) -> None:
        raise NotImplementedError

    def on_wake(self) -> None:
        pass

    def on_exit(self, failure: BaseException | None) -> None:
        pass

    def wake_in(self, delay_s: float | None) -> None:
        self.actor_inbox.wake_at = None if delay_s is None else time.monotonic() + delay_s

    # pykka's hooks let no error out. It would tell nobody of one in `on_start`, and would stop
    # every actor in the process for one that is no Exception, such as CancelledError.

    @final
    def on_start(self) -> None:
        self._use_turn(self.on_launch)

    @final
    def on_receive(self, message: Any) -> None:
        self._turn.acquire()
        self._use_turn(lambda: self._receive(message))

    def _receive(self, message: Any) -> None:
        if self.is_down:
            self._restart()
        elif message is _WAKE:
            self.on_wake()
        if message is not _WAKE:
            self.handle(message)

    @final
    def on_stop(self) -> None:
        self._turn.acquire()
        self.on_exit(None)

    def _use_turn(self, work: Callable[[], None]) -> None:
        try:
            work()
        except BaseException as error:
            trace = None if isinstance(error, DamagedError) else error  # no bug
            name = type(self).__name__
            logger.error("%s failed: %s", name, error, exc_info=trace, extra=self.log_fields)
            if not self.restarts:
                pykka.ActorRegistry.unregister(self.actor_ref)
                self.actor_stopped.set()
                self.on_exit(error)
                return
            self.is_down = True
            self.wake_in(0)
        self._turn.release()

    def _restart(self) -> None:
        time.sleep(RESTART_DELAY_S)
        self.wake_in(None)
        self.on_launch()
        self.is_down = False

    @staticmethod
    def _create_actor_inbox() -> _Inbox:
        return _Inbox()


class Errand(Actor[None]):
    """One blocking call on a thread of its own, so that none waits behind another."""

    def __init__(self, work: Callable[[], object], reply: Future[object]) -> None:
        super().__init__()
        self._work = work
        self._reply = reply

    def on_launch(self) -> None:
        self.ref.stop()
        try:
            self._reply.set_result(self._work())
        except Exception as error:
            self._reply.set_exception(error)
