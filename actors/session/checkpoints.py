"""The runner that captures a session's files, on the machine that has them."""

from __future__ import annotations

from contextlib import suppress

from moorage.actors.errors import LaunchError
from moorage.actors.machine.checkpoints import capturing, store
from moorage.actors.machine.site import HeldUpError
from moorage.actors.runtime.runners import Runner
from moorage.events.decider.checkpoints.types import Captured, TakeCapture
from moorage.events.model.checkpoints import failed
from moorage.storage.log import Loaded

RETRY_S, PATIENCE_MS = 1, 60_000


class CaptureRunner(Runner[TakeCapture]):
    def start(self, loaded: Loaded, effect: TakeCapture) -> None:
        self._try(effect.id, self.scene.runtime.now_ms() + PATIENCE_MS)

    def _try(self, effect_id: str, deadline_ms: int) -> None:
        if effect := self.owed.get(effect_id):
            self.in_background(lambda: self._capture(effect, deadline_ms))

    def _capture(self, effect: TakeCapture, deadline_ms: int) -> Captured | None:
        runtime = self.scene.runtime
        given = (effect.identity, effect.shelf, effect.name, effect.previous)
        try:
            machine = runtime.machine(effect.identity)
            capture = machine.do(capturing.capture, *given)
        except (HeldUpError, LaunchError, OSError) as error:
            is_patient = not effect.is_leaving and runtime.now_ms() < deadline_ms
            if not (isinstance(error, HeldUpError) and is_patient):
                return Captured(effect.id, failed(str(error)))
            self.scene.later(RETRY_S, lambda: self._try(effect.id, deadline_ms))
            return None
        self.scene.report(Captured(effect.id, capture))
        with suppress(HeldUpError):  # afterwards, so that no turn waits for it
            machine.do(store.tidy, effect.shelf)
        return None
