"""Whether a session can be forked now, and which of its turns the fork takes."""

from __future__ import annotations

from collections.abc import Iterable

from msgspec.structs import replace

from moorage.events.decider.lifecycle.types import Create
from moorage.events.decider.schema import State
from moorage.events.model import envelope
from moorage.events.model.conversation import ForkPoint
from moorage.events.model.identity import Copy
from moorage.events.model.items import Item, Status
from moorage.events.model.operation import Operation
from moorage.events.model.refusals import INVALID, Refusal
from moorage.events.model.session import Source


def plan(
    original: State,
    end: int,
    newest_first: Iterable[Item],
    session_id: str,
    source: Source,
    operation: Operation,
) -> Create | Refusal:
    """`end` is one past the original's last item. Its items are read only as far as need be."""
    own, lifecycle, point = original.identity, original.lifecycle, original.lifecycle.point
    if lifecycle.handle is None:
        return Refusal(INVALID, "This session has no conversation to fork yet.")
    if own.is_reviewer or lifecycle.can.fork == "no":
        who = "A reviewer" if own.is_reviewer else own.agent
        return Refusal(INVALID, f"{who} cannot be forked.")
    if point and lifecycle.can.fork == "whole":
        point = ForkPoint(lifecycle.handle, "", lifecycle.mark)
    is_whole = point is not None and not point.turn_id
    if is_whole and original.turns.open:
        return Refusal(INVALID, "This session can be forked only between its turns.")
    point = point and replace(point, reported=original.context.reported_at_point)
    identity = replace(
        own,
        session_id=session_id,
        epoch=envelope.digest([own.epoch, operation.id])[:16],
        source=source,
        parent_session_id=own.session_id,
        lineage=(*own.lineage, own.session_id),
        depth=own.depth + (source == "task"),
    )
    below, left_out = (end, ()) if is_whole else _after(point, end, newest_first)
    copy = Copy(own.session_id, lifecycle.handle, point, below, left_out)
    return Create(operation, identity, model=lifecycle.model, effort=lifecycle.effort, copy=copy)


def _after(
    point: ForkPoint | None, end: int, newest_first: Iterable[Item]
) -> tuple[int, tuple[str, ...]]:
    """Where the turns after `point` begin, and their ids."""
    below, later = end, list[str]()
    for item in newest_first:
        if isinstance(item.body, Status):
            turn, reset = item.body.turn_lifecycle, item.body.context_reset
            is_at_point = turn and point and turn.turn_id == point.turn_id
            if is_at_point or (reset and reset.kind == "clear"):
                break
            if turn:
                below, later = item.sequence, [*later, turn.turn_id]
    return below, tuple(later)
