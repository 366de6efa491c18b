"""How a replay tells of the rule that decided."""

from __future__ import annotations

from moorage.events.decider.approval_rules.types import RuleApplied
from moorage.events.decider.guardian.show import review_step
from moorage.events.model import ids
from moorage.events.model.show import Show, Story, Told
from moorage.events.text.rule_wording import named


def words(event: RuleApplied, story: Story) -> Told:
    name, ruling = ids.short_id(story.epoch, event.item_id), event.ruling
    return Told("host", "approval", f"ruling on {name}: {ruling.decision}, by {named(ruling)}")


SHOW = Show(RuleApplied, words, lambda event, commit: review_step(event.item_id))
