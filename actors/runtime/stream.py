"""The actor of any stream. It has no rules: it commits each input, then starts what is owed."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, Generic

from moorage.actors.runtime.actor import Actor
from moorage.actors.runtime.requests import (
    Await,
    Do,
    Finish,
    Reply,
    Request,
    Router,
    Shutdown,
    Wake,
)
from moorage.actors.runtime.runners import RunnerTable, Scene
from moorage.actors.runtime.shared import Runtime
from moorage.actors.runtime.steps import Steps
from moorage.actors.runtime.timers import Timers
from moorage.actors.runtime.writer import Writer
from moorage.events.decider.kinds import kind_of
from moorage.events.model import effects, refusals
from moorage.events.model.base import Value
from moorage.events.model.effects import TimerFired
from moorage.events.model.operation import OperationSettled
from moorage.events.model.refusals import Refusal
from moorage.events.model.stream import Outage
from moorage.storage import queries
from moorage.storage.errors import DamagedError, WriteError
from moorage.storage.ledger import Entered
from moorage.storage.log import Change, S

STORE_RETRY_S = 0.5


@dataclass(frozen=True)
class Post:
    """Where a supervisor has put an actor."""

    address: str
    after: Outage
    route: Router
    on_idle: Callable[[int], object]  # takes how many requests it has handled
    on_exit: Callable[[BaseException | None], object]


@dataclass(frozen=True)
class _Later:
    at: float
    work: Callable[[], object]


@dataclass(frozen=True)
class _RunnerFailed:
    error: BaseException


class StreamActor(Actor[object], Generic[S]):
    """A message that is no request is an input, which is kept until the store has taken it."""

    _steps: Steps[S]

    def __init__(self, runtime: Runtime, writer: Writer, table: RunnerTable, post: Post) -> None:
        super().__init__()
        self._runtime = runtime
        self._writer = writer
        self._post = post
        self._kind = kind_of(post.address)
        self.log_fields = {"session_id": post.address}
        self._scene = Scene(
            runtime,
            post.address,
            post.route,
            report=self.ref.tell,
            later=lambda delay_s, work: self.ref.tell(_Later(time.monotonic() + delay_s, work)),
            fail=lambda error: self.ref.tell(_RunnerFailed(error)),
        )
        self._runners = [(sort, make(self._scene)) for sort, make in table.items()]
        self._timers = Timers(runtime.tuning, lambda: writer.failed_at)
        self._backlog: deque[object] = deque()
        self._requests_handled = 0
        self._later: list[_Later] = []
        self._awaiting: list[Await] = []
        self._finishing: list[Finish] = []
        self._waking: list[Future[Any]] = []
        self._shutdown: Shutdown | None = None

    @property
    def _state(self) -> S:
        return self._steps.loaded.state

    def on_launch(self) -> None:
        store, capacity = self._runtime.store, self._runtime.tuning.operations_per_client
        self._steps = Steps(
            store, self._post.address, capacity, self._writer.commit, self._committed
        )

    def handle(self, message: object) -> None:
        self._requests_handled += isinstance(message, Request)
        self._take_message(message)
        self._advance()

    def _take_message(self, message: object) -> None:
        match message:
            case Do(command, _, reply):
                reply.set_result(self._do(command))
            case Finish():
                self._finish(message)
            case Await():
                self._awaiting.append(message)
            case Wake(reply):
                self._waking.append(reply)
            case Shutdown():
                self._shutdown = message
            case _Later():
                self._later.append(message)
            case _RunnerFailed(error):
                raise RuntimeError("one of its helpers failed") from error
            case _:
                self._backlog.append(message)

    def on_wake(self) -> None:
        if self._timers_may_run():
            self._backlog.extend(map(TimerFired, self._timers.due()))
        for due in [each for each in self._later if each.at <= time.monotonic()]:
            self._later.remove(due)
            due.work()
        self._advance()

    def _do(self, command: Value) -> Reply:
        try:
            self._work_off_backlog()
            return self._steps.command(command, self._runtime.now_ms())
        except WriteError as error:
            message = f"Nothing was done, because the host cannot store it. {error}"
            return Refusal(refusals.UNAVAILABLE, message, retryable=True, cause=str(error))
        except DamagedError as damage:
            return Refusal(refusals.UNREADABLE, str(damage))

    def _finish(self, request: Finish) -> None:
        self._finishing.append(request)  # first, since the commit that opens it may settle it
        result: object = self._do(request.command)
        if isinstance(result, Entered):
            with self._runtime.store.read() as txn:
                result = queries.outcome(txn, result)
        if result is not None and request in self._finishing:
            self._finishing.remove(request)
            request.reply.set_result(
                result.value if isinstance(result, queries.Outcome) else result
            )

    def _work_off_backlog(self) -> None:
        while self._backlog:
            self._apply(self._backlog[0])
            self._backlog.popleft()

    def _apply(self, given: object) -> None:
        self._steps.apply(given, self._runtime.now_ms())

    def _committed(self, change: Change[S, Any]) -> None:
        events = change.commit.events if self._finishing and change.commit else ()
        for event in (each for each in events if isinstance(each, OperationSettled)):
            for own in [r for r in self._finishing if r.command.operation.id == event.operation_id]:
                self._finishing.remove(own)
                own.reply.set_result(event.refusal or event.value)

    def _advance(self) -> None:
        try:
            self._catch_up()
        except WriteError:
            self._while_the_store_fails()
        else:
            self._start_effects(self._kind.pending(self._state))
        self._answer_waiters()
        self.wake_in(min(self._delays_s(), default=None))
        if self._kind.is_at_rest(self._state) and not self._backlog:
            self._post.on_idle(self._requests_handled)

    def _catch_up(self) -> None:
        self._work_off_backlog()

    def _while_the_store_fails(self) -> None:
        pass

    def _start_effects(self, pending: Sequence[effects.Effect]) -> None:
        for sort, runner in self._runners:
            if (owed := [each for each in pending if isinstance(each, sort)]) or runner.owed:
                runner.keep(self._steps.loaded, owed)
        timers = [effect for effect in pending if isinstance(effect, effects.Timer)]
        self._timers.keep(timers if self._timers_may_run() else [], self._runtime.now_ms())

    def _timers_may_run(self) -> bool:
        return True

    def _delays_s(self) -> Iterator[float]:
        yield from (each.at - time.monotonic() for each in self._later)
        if self._backlog:
            yield STORE_RETRY_S
        elif self._timers_may_run():
            yield from self._timers.delays_s()

    def _answer_waiters(self) -> None:
        for met in [each for each in self._awaiting if each.condition(self._state)]:
            self._awaiting.remove(met)
            met.reply.set_result(self._state)
        while self._waking and self._is_awake():
            self._waking.pop().set_result(None)
        if self._shutdown and not self._shutdown.reply.done() and self._may_end(self._shutdown):
            self._shutdown.reply.set_result(None)

    def _is_awake(self) -> bool:
        return True

    def _may_end(self, shutdown: Shutdown) -> bool:
        return True

    def on_exit(self, failure: BaseException | None) -> None:
        for _, runner in self._runners:
            runner.leave()
        self._post.on_exit(failure)
