"""Comparing what was decided about a recorded input with what today's rules decide."""

from __future__ import annotations

from contextlib import suppress
from itertools import zip_longest
from typing import Any

import msgspec
from msgspec.structs import replace

from moorage.events.decider.goals.types import CheckEnded
from moorage.events.decider.kinds import SESSION
from moorage.events.decider.loop import Kind
from moorage.events.model.base import Shape
from moorage.events.model.operation import OperationSettled
from moorage.events.model.refusals import Refusal
from moorage.events.model.settings import Configured
from moorage.events.model.stream import Record, Stream


class Difference(Shape, frozen=True):
    """The first event of a commit that differs. `drift` says that other rules made the commit."""

    position: int
    index: int
    recorded: object
    today: object
    rules: int
    drift: bool


def difference(
    state: Stream, commit: Record[Any, Any], kind: Kind[Any] = SESSION
) -> Difference | None:
    today: tuple[object, ...]
    try:
        decided = kind.decide(state, commit.input, commit.at)
    except Exception as error:
        today = ({"failure": repr(error)},)
    else:
        today = ({"refusal": decided},) if isinstance(decided, Refusal) else decided
    if today == commit.events:
        return None
    # As stored, where a tuple and a list are the same.
    filled = tuple(map(_filled_in, commit.events))
    if any(isinstance(each, CheckEnded) and not each.item_id for each in commit.events):
        today = tuple(map(_without_its_item, today))
    pairs = zip_longest(_as_stored(filled), _as_stored(today))
    for index, (recorded, now) in enumerate(pairs):
        if recorded != now:
            drift = commit.rules != kind.rules_version
            return Difference(commit.position, index, recorded, now, commit.rules, drift)
    return None


def _filled_in(recorded: object) -> object:
    """A result is stored with no type, so it lacks the settings that came after it."""
    if isinstance(recorded, OperationSettled):
        with suppress(msgspec.ValidationError):
            return replace(recorded, value=msgspec.convert(recorded.value, Configured))
    return recorded


def _without_its_item(event: object) -> object:
    """A failed check did not always have one in the journal."""
    return replace(event, item_id=None, output="") if isinstance(event, CheckEnded) else event


def _as_stored(events: tuple[object, ...]) -> list[object]:
    return msgspec.json.decode(msgspec.json.encode(events), type=list[object])
