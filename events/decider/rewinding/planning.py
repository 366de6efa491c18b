"""Which part of a session's past belongs to a checkpoint."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from moorage.events.decider.checkpoints import finding
from moorage.events.decider.rewinding import words
from moorage.events.decider.rewinding.types import Destination
from moorage.events.decider.schema import State
from moorage.events.model.checkpoints import Digest, Kept
from moorage.events.model.conversation import ForkPoint, conversation_id
from moorage.events.model.identity import Copy
from moorage.events.model.items import Item
from moorage.events.model.refusals import INVALID, Refusal


def can_cut(state: State, point: ForkPoint | None) -> bool:
    if point is None:
        return True
    # After a fallback, an earlier conversation is another agent's.
    own = state.lifecycle.handle or point.handle
    is_same = conversation_id(own) == conversation_id(point.handle)
    is_own = is_same or (type(own) is type(point.handle) and not state.fallback.stints)
    return is_own and bool(point.turn_id) and state.lifecycle.can.fork == "turn"


def out_of_reach(kept: Kept) -> Kept:
    """For a session that cannot branch from that conversation, and gets a digest of it."""
    point = kept.moment.point
    return replace(kept, moment=replace(kept.moment, point=point and ForkPoint(point.handle, "")))


def copy_until(
    state: State, kept: Sequence[Kept], turn: int, end: int, newest_first: Iterable[Item]
) -> Copy | Refusal:
    """The journal through that turn. `end` is one past its last item."""
    own, handle = state.identity, state.lifecycle.handle
    if handle is None or own.is_reviewer:
        return Refusal(INVALID, "This session has no conversation to rewind yet.")
    line = finding.line_to(kept, turn)
    taken = [each.moment.turn_id for each in line if each.moment.turn_id]
    later = [each.moment.turn_id for each in kept] + [m.turn_id for m in state.checkpoints.owed]
    later += [state.turns.open.id] if state.turns.open else []
    left_out, below = set(filter(None, later)).difference(taken), end
    for item in newest_first:
        if taken and item.turn_id == taken[-1]:
            below = item.sequence + 1
            break
        below = item.sequence if item.turn_id in left_out else below
    return Copy(own.session_id, handle, line[-1].moment.point, below, tuple(sorted(left_out)))


def destination(state: State, kept: Kept, digest: str | None, since_turn: int) -> Destination:
    """It has a `digest` unless its agent can cut the conversation there."""
    moment, earlier = kept.moment, state.rewinding.digest
    turn, name, point = moment.turn, kept.capture.name or "", moment.point
    if digest is not None:
        notes = (words.fresh_conversation(state.identity.agent),)
        return Destination(turn, name, None, Digest(digest, since_turn), notes)
    is_forgotten = moment.turn_id and (point is None or point.turn_id != moment.turn_id)
    still_holds = earlier if earlier and earlier.since_turn <= turn else None
    return Destination(
        turn, name, point, still_holds, (words.unfinished(turn),) * bool(is_forgotten)
    )
