"""The runner that tells a goal when its next try is due."""

from __future__ import annotations

import time

from moorage.actors.runtime.runners import Runner
from moorage.events.decider.goals.types import RetryTimeRead, TimeRetry
from moorage.storage.log import Loaded


class RetryClock(Runner[TimeRetry]):
    def start(self, loaded: Loaded, effect: TimeRetry) -> None:
        now_ms = self.scene.runtime.now_ms()
        at = now_ms + round(1000 * self.scene.runtime.tuning.delay_s(effect.timer, now_ms))
        clock = time.strftime("%H:%M:%S %Z", time.localtime(at / 1000))
        self.scene.report(RetryTimeRead(effect.id, at, clock))
