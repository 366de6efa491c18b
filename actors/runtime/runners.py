"""How effects are carried out: a runner starts one as it becomes owed, and calls it off."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from moorage.actors.runtime.actor import Errand
from moorage.actors.runtime.requests import Finish, Router, is_passing
from moorage.actors.runtime.shared import Runtime
from moorage.events.model import effects
from moorage.events.model.refusals import Refusal
from moorage.storage.log import Loaded

E = TypeVar("E", bound=effects.Effect)

RETRY_S = 0.25


@dataclass(frozen=True)
class Scene:
    """What a stream's actor offers its runners. Any thread may use it."""

    runtime: Runtime
    address: str
    route: Router
    report: Callable[[object], object]  # takes an input
    later: Callable[[float, Callable[[], object]], object]  # on the actor's thread
    fail: Callable[[BaseException], object]  # has the actor restarted


class Runner(Generic[E]):
    """One serves all of a stream's effects of its sort, on the thread of that stream's actor."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self.owed: dict[str, E] = {}

    def keep(self, loaded: Loaded[Any], owed: Sequence[E]) -> None:
        before, self.owed = self.owed, {effect.id: effect for effect in owed}
        for effect in (each for each in before.values() if each.id not in self.owed):
            self.call_off(effect)
        for effect in (each for each in owed if each.id not in before):
            self.start(loaded, effect)

    def start(self, loaded: Loaded[Any], effect: E) -> None:
        raise NotImplementedError

    def call_off(self, effect: E) -> None:
        """It is no longer owed."""

    def leave(self) -> None:
        """The actor ends. What is still owed is started again by the next one."""

    def in_background(self, work: Callable[[], object]) -> None:
        """`work` may block. It returns the input that answers its effect, if it has one yet."""
        scene, done = self.scene, Future[object]()

        def take(_: object) -> None:
            if error := done.exception():
                scene.fail(error)
            elif done.result() is not None:
                scene.report(done.result())

        done.add_done_callback(take)
        Errand(work, done).launch()


class TellRunner(Runner[effects.Tell]):
    def start(self, loaded: Loaded[Any], effect: effects.Tell) -> None:
        self._send(effect.id)

    def _send(self, effect_id: str) -> None:
        if effect := self.owed.get(effect_id):
            request = Finish(effect.command, Future())
            request.reply.add_done_callback(lambda reply: self._take(effect_id, reply.result()))
            self.scene.route(effect.address.lower(), request)

    def _take(self, effect_id: str, reply: object) -> None:
        if is_passing(reply):
            self.scene.later(RETRY_S, lambda: self._send(effect_id))
        elif isinstance(reply, Refusal):
            self.scene.report(effects.Replied(effect_id, refusal=reply))
        else:
            self.scene.report(effects.Replied(effect_id, value=reply))


RunnerTable = Mapping[Any, Callable[[Scene], Runner[Any]]]  # by an effect's type, or a union
