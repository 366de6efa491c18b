"""What a schedule owes: a look at the calendar, and the task of a run."""

from __future__ import annotations

from functools import partial
from typing import Any

from moorage.actors.machine import calendar
from moorage.actors.runtime.runners import Runner
from moorage.events.decider.triggers.types import ReadCalendar, RunTried, StartRun
from moorage.storage.errors import WriteError
from moorage.storage.log import Loaded

STORE_RETRY_S = 2


class ScheduleRunner(Runner[ReadCalendar | StartRun]):
    def start(self, loaded: Loaded[Any], effect: ReadCalendar | StartRun) -> None:
        if isinstance(effect, ReadCalendar):
            self.in_background(lambda: calendar.read(effect, self.scene.runtime.now_ms()))
        else:
            self._try(effect)

    def _try(self, effect: StartRun) -> None:
        if effect.id in self.owed:
            self.in_background(partial(self._store, effect))

    def _store(self, effect: StartRun) -> RunTried | None:
        start_run = self.scene.runtime.start_run
        assert start_run is not None, "only a whole host has schedules"
        try:
            return start_run(effect)
        except WriteError:
            self.scene.later(STORE_RETRY_S, partial(self._try, effect))
            return None
