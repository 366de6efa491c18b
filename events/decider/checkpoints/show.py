"""How checkpoints are shown."""

from __future__ import annotations

from moorage.events.decider.checkpoints.types import CaptureBegan, CheckpointEvent, CheckpointsKept
from moorage.events.decider.schema import Commit
from moorage.events.decider.turns.types import TurnEnded
from moorage.events.model.show import Cause, Show, Story, Told, latest
from moorage.events.text.wording import changes_in_words


def words(event: CheckpointEvent, story: Story) -> Told:
    if not isinstance(event, CheckpointsKept):
        return Told("host", "session", None)
    turn, capture = event.kept[-1].moment.turn, event.kept[-1].capture
    story.turns = max(story.turns, turn)  # so that a turn has one number everywhere
    if capture.name is None:
        return Told(
            "host", "session", f"misses checkpoint {turn}: {capture.missing[0].reason}", True
        )
    changed = changes_in_words(capture.files, capture.insertions, capture.deletions)
    lacks = f", without {capture.missing_count}" if capture.missing_count else ""
    return Told("host", "session", f"keeps checkpoint {turn}{f': {changed}' * bool(turn)}{lacks}")


def cause(event: CheckpointEvent, commit: Commit) -> Cause | None:
    if isinstance(event, CaptureBegan):
        return latest(TurnEnded) if event.moment.turn_id else None
    return latest(CaptureBegan)


SHOW = Show(CheckpointEvent, words, cause)
