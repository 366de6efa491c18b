"""Routes requests to the streams' actors, which it starts on demand, retires, and restarts."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from moorage.actors.runtime.actor import Actor, Ref
from moorage.actors.runtime.requests import Request, Shutdown, Wake
from moorage.actors.runtime.shared import Runtime
from moorage.actors.runtime.stream import Post
from moorage.events.model import refusals
from moorage.events.model.refusals import Refusal
from moorage.storage.errors import DamagedError

logger = logging.getLogger(__name__)

FIRST_RESTART_DELAY_S = 0.1
MAX_RESTART_DELAY_S = 30
HEALTHY_AFTER_S = 60

RESTARTING = Refusal(
    refusals.RECONCILING, "The session is recovering from a fault in the host.", retryable=True
)


@dataclass(frozen=True)
class Route:
    key: str
    request: Request


@dataclass(frozen=True)
class ShutdownAll:
    """Answered with a future for each session, which is done when that session is."""

    keep_agents: bool
    reply: Future[list[Future[Any]]]


@dataclass
class _Live:
    ref: Ref[object] | None = None
    routed: int = 0
    unanswered: list[Future[Any]] = field(default_factory=list)
    started_at: float = field(default_factory=time.monotonic)
    failures: int = 0


@dataclass(frozen=True)
class _Idle:
    key: str
    live: _Live
    handled: int


@dataclass(frozen=True)
class _Exited:
    key: str
    live: _Live
    failure: BaseException | None


SupervisorMessage = Route | ShutdownAll | _Idle | _Exited


class Supervisor(Actor[SupervisorMessage]):
    def __init__(self, runtime: Runtime, actor_for: Callable[[Post], Actor[object]]) -> None:
        super().__init__()
        self._runtime = runtime
        self._actor_for = actor_for
        self._live: dict[str, _Live] = {}
        self._restarts: dict[str, tuple[float, int]] = {}  # when, and after how many failures
        self._stopping = False

    def route(self, key: str, request: Request) -> None:
        """From any thread."""
        self.ref.tell(Route(key, request))

    def handle(self, message: SupervisorMessage) -> None:
        match message:
            case Route(_, request) if self._stopping:
                request.reply.set_result(refusals.SHUTTING_DOWN)
            case Route(key, request) if key in self._restarts:
                request.reply.set_result(RESTARTING)
            case Route(key, request):
                self._route(key, request)
            case ShutdownAll(keep_agents, reply):
                self._stopping = True
                requests = {
                    key: Shutdown(keep_agents, Future()) for key in (*self._live, *self._restarts)
                }
                self._restarts.clear()
                for key, request in requests.items():
                    self._route(key, request)
                reply.set_result([request.reply for request in requests.values()])
            case _Idle(key, live, handled):
                # A request routed since it spoke may have given it work again.
                if self._live.get(key) is live and handled == live.routed and live.ref:
                    del self._live[key]
                    live.ref.stop()
            case _Exited(key, live, failure) if self._live.get(key) is live:
                self._after_failure(key, failure)

    def _route(self, key: str, request: Request, failures: int = 0) -> None:
        if key not in self._live:
            self._live[key] = self._start(key, failures)
        live = self._live[key]
        live.routed += 1
        live.unanswered = [*(reply for reply in live.unanswered if not reply.done()), request.reply]
        assert live.ref is not None
        live.ref.tell(request)

    def _start(self, key: str, failures: int) -> _Live:
        live = _Live(failures=failures)
        post = Post(
            key,
            "fault" if failures else self._runtime.started_after,
            self.route,
            on_idle=lambda handled: self.ref.tell(_Idle(key, live, handled)),
            on_exit=lambda failure: self.ref.tell(_Exited(key, live, failure)),
        )
        live.ref = self._actor_for(post).launch()
        return live

    def _after_failure(self, key: str, failure: BaseException | None) -> None:
        live = self._live.pop(key)
        refusal = RESTARTING
        if isinstance(failure, DamagedError):
            refusal = Refusal(refusals.UNREADABLE, f"Session {key} is read-only. {failure}")
        elif not self._stopping:
            failures = 0 if time.monotonic() - live.started_at > HEALTHY_AFTER_S else live.failures
            delay_s = min(FIRST_RESTART_DELAY_S * 2 ** min(failures, 16), MAX_RESTART_DELAY_S)
            logger.warning("The session restarts in %.1f s.", delay_s, extra={"session_id": key})
            self._runtime.monitor.actor_restarted()
            self._restarts[key] = (time.monotonic() + delay_s, failures + 1)
            self.on_wake()
        for reply in live.unanswered:
            if not reply.done():
                reply.set_result(refusal)

    def on_wake(self) -> None:
        for key, (at, failures) in list(self._restarts.items()):
            if at <= time.monotonic():
                del self._restarts[key]
                self._route(key, Wake(Future()), failures)
        self.wake_in(
            min((at - time.monotonic() for at, _ in self._restarts.values()), default=None)
        )

    def on_exit(self, failure: BaseException | None) -> None:
        for live in self._live.values():
            if live.ref:
                live.ref.stop()
