"""How deleting is shown."""

from __future__ import annotations

from moorage.events.decider.cleanup.types import (
    ErasureStepped,
    RemovalEnded,
    RemovalEvent,
    RemovalPostponed,
    RemovalQueued,
)
from moorage.events.decider.lifecycle.types import DeletionRequested
from moorage.events.model.show import Show, Story, Told, latest

_STEPS = {"reviewers": "deletes its reviewers", "files": "has its files removed"}


def words(event: ErasureStepped, story: Story) -> Told:
    return Told("host", "session", _STEPS.get(event.step))


def removal_words(event: RemovalEvent, story: Story) -> Told:
    match event:
        case RemovalQueued(removal):
            story.remember(removal.id, removal.session_id)
            how = ", with any unsaved work" if removal.discard else ""
            return Told("host", "session", f"is to remove the files of {removal.session_id}{how}")
        case RemovalPostponed(removal_id, trouble) | RemovalEnded(removal_id, trouble):
            whose = story.subjects.get(removal_id, ("a session", 0))[0]
            is_over = isinstance(event, RemovalEnded)
            verb = ("gives up on" if trouble else "is done with") if is_over else "puts off"
            why = f": {trouble}" if trouble else ""
            return Told("host", "session", f"{verb} the files of {whose}{why}", bool(trouble))
    return Told("host", "session", None)


SHOW = Show(ErasureStepped, words, lambda event, commit: latest(DeletionRequested))
SHOW_REMOVALS = Show(RemovalEvent, removal_words)
