"""How rewinds are shown."""

from __future__ import annotations

from moorage.events.decider.rewinding.types import (
    FilesBrought,
    InheritanceTaken,
    RewindBegan,
    RewindEvent,
)
from moorage.events.decider.schema import Commit
from moorage.events.model.show import Cause, Show, Story, Told, latest


def words(event: RewindEvent, story: Story) -> Told:
    match event:
        case RewindBegan(to=to):
            return Told("person", "session", f"rewinds the session to turn {to.turn}")
        case FilesBrought(error=error) if error:
            return Told("host", "session", f"cannot restore all files: {error}", True)
    return Told("host", "session", None)


def cause(event: RewindEvent, commit: Commit) -> Cause | None:
    is_first = isinstance(event, RewindBegan | InheritanceTaken)
    return None if is_first else latest(RewindBegan, InheritanceTaken)


SHOW = Show(RewindEvent, words, cause)
