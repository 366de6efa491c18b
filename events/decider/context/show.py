"""How the agent's context is shown."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.events.decider.context.types import (
    CommandBegan,
    CommandEnded,
    CommandQueued,
    ContextEvent,
    ContextWasReset,
    UsageCounted,
)
from moorage.events.decider.schema import Commit
from moorage.events.decider.turns.show import open_turn
from moorage.events.model.edits import Edit, Put, SegmentBegan
from moorage.events.model.items import Status
from moorage.events.model.show import Cause, Show, Story, Told, latest


def words(event: ContextEvent, story: Story) -> Told:
    match event:
        case CommandQueued(command=command, then=then):
            return Told("agent" if then else "person", "context", f"asks to {command} the context")
        case CommandEnded(overdue=True):
            return Told("host", "context", "has had no confirmation in time", True)
        case ContextWasReset(reset=reset):
            unasked = " by itself" if reset.trigger == "auto" else ""
            return Told("agent", "context", f"{reset.kind}s its context{unasked}")
    return Told("agent" if isinstance(event, UsageCounted) else "host", "context", None)


def cause(event: ContextEvent, commit: Commit) -> Cause | None:
    match event:
        case CommandBegan() | CommandEnded():
            return latest(CommandQueued)
        case ContextWasReset(reset=reset) if reset.trigger == "manual":
            return latest(CommandBegan)
        case ContextWasReset() | UsageCounted():
            return open_turn()
    return None


def edits(event: ContextEvent, at: int) -> Iterator[Edit]:
    if isinstance(event, ContextWasReset):
        reset = event.reset
        text = "Context compacted" if reset.kind == "compact" else "Context cleared"
        yield Put(event.item_id, event.turn_id, Status(text, "context-reset", context_reset=reset))
        yield SegmentBegan(reset.kind, at)


SHOW = Show(ContextEvent, words, cause, edits)
