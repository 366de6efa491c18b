"""How the freeing of files is told."""

from __future__ import annotations

from moorage.events.decider.retention.types import FreeingStepped, RetentionEvent
from moorage.events.model.show import Show, Story, Told

_STEPS = {
    "survey": "looks whether its files can be freed",
    "teardown": "runs the project's teardown",
    "removal": "removes its worktree, checkpoints and frames",
}


def words(event: RetentionEvent, story: Story) -> Told:
    if isinstance(event, FreeingStepped):
        return Told("host", "session", _STEPS[event.step])
    said = f"keeps its files: {event.kept}" if event.kept else "has freed its files"
    return Told("host", "session", said)


SHOW = Show(RetentionEvent, words)
