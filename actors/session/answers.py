"""The runner that holds a turn's final answer to the session's schema."""

from __future__ import annotations

from moorage.actors.machine import schemas
from moorage.actors.runtime.runners import Runner
from moorage.events.decider.answers.types import AnswerRead, JudgeAnswer
from moorage.storage import queries
from moorage.storage.log import Loaded


class AnswerRunner(Runner[JudgeAnswer]):
    def start(self, loaded: Loaded, effect: JudgeAnswer) -> None:
        with self.scene.runtime.store.read() as txn:
            answer = queries.latest_answer(txn, loaded.address)
        self.in_background(lambda: _judge(effect, answer))


def _judge(effect: JudgeAnswer, answer: str) -> AnswerRead:
    try:
        return AnswerRead(effect.id, schemas.fault_of(effect.schema, answer))
    except schemas.UndecidedError as error:
        return AnswerRead(effect.id, str(error), is_final=True)
