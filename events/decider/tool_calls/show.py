"""How calls of the host's tools are shown."""

from __future__ import annotations

from moorage.events.decider.schema import Commit
from moorage.events.decider.tool_calls.types import CallAnswered, CallEvent, CallOpened
from moorage.events.decider.turns.show import open_turn
from moorage.events.model.show import Cause, Show, Story, Told


def words(event: CallEvent, story: Story) -> Told:
    return Told("host", "tool", None)  # the agent's own record of the call says as much


def cause(event: CallEvent, commit: Commit) -> Cause | None:
    if isinstance(event, CallAnswered):
        return lambda e: isinstance(e, CallOpened) and e.key == event.key
    return open_turn() if isinstance(event, CallOpened) else None


SHOW = Show(CallEvent, words, cause)
