"""The end of a journal, for `show --last`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from moorage.events.model.edits import message_item_id
from moorage.events.model.items import Status
from moorage.events.model.pages import Page


def last_turns(newest_first: Iterable[Page], count: int) -> Iterator[Page]:
    """With the messages that opened them, which stand further back if they were queued."""
    openers: set[str] = set()
    for page in newest_first:
        kept = []
        for item in reversed(page.items):
            if count or item.item_id in openers:
                kept.append(item)
            openers.discard(item.item_id)
            if count and isinstance(item.body, Status) and (turn := item.body.turn_lifecycle):
                count -= 1
                openers.update(filter(None, [turn.user_item_id]))
        ids = {item.item_id for item in kept}
        own = (each for each in page.submissions if message_item_id(each.client_message_id) in ids)
        yield replace(page, items=tuple(reversed(kept)), submissions=tuple(own))
        if not (count or openers):
            return
