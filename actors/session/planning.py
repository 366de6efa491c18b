"""The runner that reads an agent's plan from the journal, which alone has its streamed text."""

from __future__ import annotations

from moorage.actors.runtime.runners import Runner
from moorage.events.decider.planning.types import PlanRead, ReadPlan
from moorage.storage import queries
from moorage.storage.log import Loaded


class PlanRunner(Runner[ReadPlan]):
    def start(self, loaded: Loaded, effect: ReadPlan) -> None:
        with self.scene.runtime.store.read() as txn:
            plan = queries.latest_answer(txn, loaded.address)
        self.scene.report(PlanRead(effect.id, plan))
