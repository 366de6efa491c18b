"""How imports and handoffs are shown."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.events.decider.imports.types import (
    HandedOff,
    ImportEnded,
    ImportEvent,
    ImportQueued,
    PastImported,
)
from moorage.events.decider.schema import Commit
from moorage.events.model.edits import Edit, Put
from moorage.events.model.show import Cause, Show, Story, Told, latest


def words(event: ImportEvent, story: Story) -> Told:
    match event:
        case ImportQueued(copy=copy) if copy:
            return Told("host", "session", f"copies the completed turns of {copy.session_id}")
        case ImportQueued(path=path):
            return Told("person", "session", f"imports {path or 'what was said elsewhere'}")
        case ImportEnded(report, error):
            how = f", and then failed: {error}" if error else ""
            return Told("host", "session", f"has imported {report.added:,} items{how}", bool(error))
        case HandedOff():
            return Told(
                "person", "session", "hands the conversation off to the agent's own program"
            )
    return Told("host", "session", None)


def cause(event: ImportEvent, commit: Commit) -> Cause | None:
    return latest(ImportQueued) if isinstance(event, PastImported | ImportEnded) else None


def edits(event: ImportEvent, at: int) -> Iterator[Edit]:
    if isinstance(event, PastImported):
        yield from (Put(e.item_id, e.turn_id, e.body, at=e.at) for e in event.entries)


SHOW = Show(ImportEvent, words, cause, edits)
