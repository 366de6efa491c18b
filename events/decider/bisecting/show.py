"""How a bisection is shown."""

from __future__ import annotations

from moorage.events.decider.bisecting.types import (
    BisectEvent,
    BisectionBegan,
    BisectionStepped,
    TurnTried,
)
from moorage.events.decider.schema import Commit
from moorage.events.model.show import Cause, Show, Story, Told, latest


def words(event: BisectEvent, story: Story) -> Told:
    match event:
        case BisectionBegan(plan=plan):
            return Told("person", "session", f"bisects the turns with: {plan.command}")
        case TurnTried(trial):
            return Told("host", "session", f"tries turn {trial.turn}: exit {trial.exit_code}")
        case BisectionStepped(error=error) if error:
            return Told("host", "session", f"gives up bisecting: {error}", True)
    return Told("host", "session", None)


def cause(event: BisectEvent, commit: Commit) -> Cause | None:
    return None if isinstance(event, BisectionBegan) else latest(BisectionBegan)


SHOW = Show(BisectEvent, words, cause)
