"""How spending is shown."""

from __future__ import annotations

from moorage.events.decider.spending.types import QuotaNoted, SpendingEvent, Spent
from moorage.events.decider.turns.show import open_turn
from moorage.events.model.show import Show, Story, Told
from moorage.events.model.spending import cost_of
from moorage.events.text.money import cost_in_words

KIND = "spending"


def words(event: SpendingEvent, story: Story) -> Told:
    match event:
        case Spent(charge):
            own = charge.tokens
            sorts = f"{own.input:,} fresh, {own.cached_input:,} cached, {own.cache_write:,} stored"
            counted = f"{sorts} and {own.output:,} output tokens"
            cost = cost_in_words(cost_of(charge))
            return Told("agent", KIND, f"uses {counted} of {charge.model} ({cost})")
        case QuotaNoted(windows) if spent := [each.name for each in windows if each.is_spent]:
            return Told("agent", KIND, f"is out of quota: {', '.join(spent)}", True)
    return Told("agent", KIND, None)


SHOW = Show(SpendingEvent, words, lambda event, _: open_turn() if type(event) is Spent else None)
