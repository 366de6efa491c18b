"""The runners that capture and restore a session's files, on the machine that has them."""

from __future__ import annotations

from contextlib import suppress
from typing import TypeVar

from moorage.actors.errors import LaunchError
from moorage.actors.machine.checkpoints import capturing, restoring, store
from moorage.actors.machine.site import HeldUpError, Machine
from moorage.actors.runtime.runners import Runner
from moorage.events.decider.bisecting.types import WorkOnScratch
from moorage.events.decider.checkpoints.types import Captured, TakeCapture
from moorage.events.decider.rewinding.types import BringFiles, Brought
from moorage.events.model.checkpoints import Missing, failed
from moorage.events.model.effects import Result
from moorage.storage.log import Loaded

E = TypeVar("E", bound="TakeCapture | BringFiles | WorkOnScratch")

RETRY_S = 1


class FilesRunner(Runner[E]):
    """A machine that is away is waited for, unless the session is being closed."""

    patience_ms: float = 60_000

    def work(self, machine: Machine, effect: E) -> Result | None:
        raise NotImplementedError

    def failure(self, effect: E, cause: str) -> Result:
        raise NotImplementedError

    def start(self, loaded: Loaded, effect: E) -> None:
        self._try(effect.id, self.scene.runtime.now_ms() + self.patience_ms)

    def _try(self, effect_id: str, deadline_ms: float) -> None:
        if effect := self.owed.get(effect_id):
            self.in_background(lambda: self._outcome(effect, deadline_ms))

    def _outcome(self, effect: E, deadline_ms: float) -> Result | None:
        runtime = self.scene.runtime
        try:
            return self.work(runtime.machine(effect.identity), effect)
        except (LaunchError, OSError) as error:
            return self.failure(effect, str(error))
        except HeldUpError as held:
            if effect.is_leaving or runtime.now_ms() >= deadline_ms:
                return self.failure(effect, str(held))
            self.scene.later(RETRY_S, lambda: self._try(effect.id, deadline_ms))
            return None


class CaptureRunner(FilesRunner[TakeCapture]):
    def work(self, machine: Machine, effect: TakeCapture) -> None:
        given = (effect.identity, effect.shelf, effect.name, effect.previous, effect.first)
        self.scene.report(Captured(effect.id, machine.do(capturing.capture, *given)))
        with suppress(HeldUpError):  # afterwards, so that no turn waits for it
            machine.do(store.tidy, effect.shelf)

    def failure(self, effect: TakeCapture, cause: str) -> Captured:
        return Captured(effect.id, failed(cause))


class RestoreRunner(FilesRunner[BringFiles]):
    patience_ms = float("inf")  # it may be half done

    def work(self, machine: Machine, effect: BringFiles) -> Brought:
        own, given, left = effect.inheriting, (effect.identity, effect.shelf), list[Missing]()
        if own is None:
            left = machine.do(restoring.restore, *given, effect.present, effect.name)
        else:
            machine.do(store.inherit, effect.shelf, own.source, own.names)
            left = machine.do(restoring.lay, *given, own.lay) if own.lay else left
        return Brought(effect.id, tuple(left[: capturing.MISSING_LISTED]), len(left))

    def failure(self, effect: BringFiles, cause: str) -> Brought:
        return Brought(effect.id, error=cause)
