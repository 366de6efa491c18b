"""How what is passed on to children is shown."""

from __future__ import annotations

from moorage.events.decider.children.types import (
    CascadeBegan,
    ChildrenEvent,
    ChildrenFound,
    ChildReplied,
)
from moorage.events.decider.schema import Commit
from moorage.events.model.show import Cause, Show, Story, Told, latest


def words(event: ChildrenEvent, story: Story) -> Told:
    match event:
        case ChildrenFound(found) if found:
            return Told("host", "session", f"passes that on to {len(found):,} sessions below it")
        case ChildReplied(child, refusal=refusal) if refusal:
            return Told("host", "session", f"is refused by {child}: {refusal.message}", True)
        case ChildReplied(report=report) if report.left_running:
            return Told("host", "session", f"leaves at work: {', '.join(report.left_running)}")
    return Told("host", "session", None)


def cause(event: ChildrenEvent, commit: Commit) -> Cause | None:
    return None if isinstance(event, CascadeBegan) else latest(CascadeBegan)


SHOW = Show(ChildrenEvent, words, cause)
