"""How the handing out of a branch is told."""

from __future__ import annotations

from moorage.events.decider.branch.types import BranchDue, BranchEvent
from moorage.events.model.show import Show, Story, Told


def words(event: BranchEvent, story: Story) -> Told:
    if isinstance(event, BranchDue):
        return Told("host", "session", "is to fetch the agent's branch into the repository")
    said = f"could not fetch the branch: {event.trouble}" if event.trouble else "fetched the branch"
    return Told("host", "session", said)


SHOW = Show(BranchEvent, words)
