"""How the checks of answers are shown."""

from __future__ import annotations

from moorage.events.decider.answers.types import AnswerEvent, AnswerJudged, SchemaSet
from moorage.events.decider.schema import Commit
from moorage.events.decider.turns.types import TurnEnded
from moorage.events.model.show import Cause, Show, Story, Told, latest


def words(event: AnswerEvent, story: Story) -> Told:
    if isinstance(event, SchemaSet):
        return Told("person", "session", "asks for answers that fit a JSON Schema")
    if event.fault is None:
        return Told("host", "turn", "finds that the answer fits the schema")
    deed = "sends the answer back" if event.is_sent_back else "refuses the answer"
    return Told("host", "turn", f"{deed}: {event.fault}", True)


def cause(event: AnswerEvent, commit: Commit) -> Cause | None:
    return latest(TurnEnded) if isinstance(event, AnswerJudged) else None


SHOW = Show(AnswerEvent, words, cause)
