"""How a pull request is told."""

from __future__ import annotations

from moorage.events.decider.pull_requests.types import PullEvent
from moorage.events.model.show import Show, Story, Told


def words(event: PullEvent, story: Story) -> Told:
    return Told("host", "landing", f"opens {event.url}")


SHOW = Show(PullEvent, words)
