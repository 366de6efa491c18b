"""How spending is shown."""

from __future__ import annotations

from moorage.events.decider.spending.types import SpendingEvent, Spent
from moorage.events.decider.turns.show import open_turn
from moorage.events.model.show import Show, Story, Told


def words(event: SpendingEvent, story: Story) -> Told:
    return Told("agent", "spending", None)


SHOW = Show(SpendingEvent, words, lambda event, _: open_turn() if type(event) is Spent else None)
