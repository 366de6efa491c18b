"""How a fallback is shown."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from moorage.events.decider.fallback.types import (
    AgentReplaced,
    FallbackBegan,
    FallbackEvent,
    FallbackFailed,
    FallbacksNamed,
)
from moorage.events.decider.turns.types import TurnEnded
from moorage.events.model.edits import Edit, Put
from moorage.events.model.items import Status
from moorage.events.model.show import Cause, Show, Story, Told, latest
from moorage.events.text.wording import stint_in_words

KIND = "session"


def words(event: FallbackEvent, story: Story) -> Told:
    match event:
        case FallbacksNamed(fallbacks):
            named = ", then ".join(each.agent for each in fallbacks)
            return Told("person", KIND, f"names who is to take over: {named}")
        case FallbackBegan(reason=reason):
            return Told("host", KIND, f"falls back, since the agent {reason}", True)
        case FallbackFailed(agent=agent, cause=why):
            return Told("host", KIND, f"cannot fall back on {agent}: {why}", True)
        case AgentReplaced(before=before, by=by):
            return Told("host", KIND, f"has {by.agent} take over from {before.agent}")


def cause(event: FallbackEvent, commit: Any) -> Cause | None:
    if isinstance(event, FallbacksNamed):
        return None
    return latest(TurnEnded if isinstance(event, FallbackBegan) else FallbackBegan)


def edits(event: FallbackEvent, at: int) -> Iterator[Edit]:
    match event:
        case FallbackFailed(item_id, agent, why):
            text = f"{agent} cannot take over: {why}"
            yield Put(item_id, None, Status(text, "fallback", "warning"))
        case AgentReplaced(item_id, before, by):
            text = f"{stint_in_words(before)} From here on, {by.agent} does the work."
            yield Put(item_id, None, Status(text, "fallback", "warning"))


SHOW = Show(FallbackEvent, words, cause, edits)
