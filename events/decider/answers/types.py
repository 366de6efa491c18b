"""The state, events and effect of answers that have a schema."""

from __future__ import annotations

from moorage.events.model.answers import AnswerCheck
from moorage.events.model.base import Value
from moorage.events.model.effects import Effect, Result


class SchemaSet(Value, frozen=True, tag="answer.schema_set"):
    schema: str


class AnswerJudged(Value, frozen=True, tag="answer.judged"):
    """With no `fault`, it fits."""

    fault: str | None = None
    is_sent_back: bool = False


AnswerEvent = SchemaSet | AnswerJudged


class Answers(Value, frozen=True):
    """`check` is of the turn `turn_item_id`. `exempt` has the items of the latest commands."""

    schema: str
    check: AnswerCheck | None = None
    turn_item_id: str = ""
    turn_started_at: int = 0
    corrections: int = 0
    exempt: tuple[str, ...] = ()

    @property
    def failure(self) -> str | None:
        return self.check.reason if self.check else None


class JudgeAnswer(Effect, frozen=True):
    schema: str


class AnswerRead(Result, frozen=True, tag="answer_read"):
    """With `is_final`, the check itself failed, which another answer would not mend."""

    fault: str | None = None
    is_final: bool = False
