"""Whether a session can be forked now, and which of its turns the fork takes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from moorage.events.decider.lifecycle.types import Create
from moorage.events.decider.schema import State
from moorage.events.model import envelope
from moorage.events.model.checkpoints import Inheritance, Kept
from moorage.events.model.conversation import ForkPoint
from moorage.events.model.identity import Copy
from moorage.events.model.items import Item, Status
from moorage.events.model.operation import Operation
from moorage.events.model.refusals import INVALID, Refusal
from moorage.events.model.session import Source
from moorage.events.text.cutting import clip

FORK_MARK, MAX_TITLE_CHARS = " (fork)", 500


def plan(
    original: State,
    end: int,
    newest_first: Iterable[Item],
    kept: Sequence[Kept],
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
    below, left_out = (end, ()) if is_whole else _after(point, end, newest_first)
    copy = Copy(own.session_id, lifecycle.handle, point, below, left_out)
    return creation(original, copy, kept, session_id, source, operation)


def creation(
    original: State,
    copy: Copy,
    kept: Sequence[Kept],
    session_id: str,
    source: Source,
    operation: Operation,
) -> Create:
    own, lifecycle, shelf = original.identity, original.lifecycle, original.shelf
    identity = replace(
        own,
        session_id=session_id,
        epoch=envelope.digest([own.epoch, operation.id])[:16],
        source=source,
        parent_session_id=own.session_id,
        lineage=(*own.lineage, own.session_id),
        slot_of=own.slot,
        depth=own.depth + (source == "task"),
    )
    made = Create(operation, identity, model=lifecycle.model, effort=lifecycle.effort, copy=copy)
    if lifecycle.title:  # marked, since a title can stand for a session
        title = clip(lifecycle.title.removesuffix(FORK_MARK), MAX_TITLE_CHARS - len(FORK_MARK))
        made = replace(made, title=title + FORK_MARK)
    if not (shelf and kept):
        return made
    taken = tuple(_in_copy(each, copy) for each in kept)
    return replace(made, inherits=Inheritance(shelf, taken, original.rewinding.digest))


def _in_copy(kept: Kept, copy: Copy) -> Kept:
    prompt = kept.moment.prompt_item_id
    moment = replace(kept.moment, prompt_item_id=prompt and copied_id(copy, prompt))
    return replace(kept, moment=moment)


def copied_id(copy: Copy, item_id: str) -> str:
    """The host's own ids count within one log, so the fork would make the same ones again."""
    if not item_id.startswith("host:"):
        return item_id
    return f"copy:{envelope.digest([copy.session_id.lower(), item_id])[:20]}"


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
