"""How injected items are shown."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.events.decider.injected_items.types import ItemsRecorded
from moorage.events.model.edits import Edit, Put, Revise
from moorage.events.model.show import Show, Story, Told


def words(event: ItemsRecorded, story: Story) -> Told:
    return Told("person", "session", f"records {len(event.entries) + len(event.outputs)} items")


def edits(event: ItemsRecorded, at: int) -> Iterator[Edit]:
    yield from (Put(each.item_id, None, each.body) for each in event.entries)
    yield from (Revise(item_id, {"output": output}) for item_id, output in event.outputs)


SHOW = Show(ItemsRecorded, words, edits=edits)
