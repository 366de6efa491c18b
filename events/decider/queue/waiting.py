"""Whether a session waits in the queue, and whether it counts as working."""

from __future__ import annotations

from moorage.events.decider.schema import State
from moorage.events.text.wording import short_id

ITS_TURN = "its turn in the queue"
NAMED_AT_MOST = 3


def has_work(state: State) -> bool:
    is_closed = state.lifecycle.hold in ("closing", "closed")
    return bool(state.undelivered or state.goals.is_active) and not (is_closed or state.caps.halt)


def must_ask(state: State) -> bool:
    """Threads and reviewers run on their root's slot."""
    own, identity = state.queue, state.lifecycle.identity
    return bool((own.task or own.is_rationed) and identity and is_root(state))


def is_root(state: State) -> bool:
    own = state.identity
    return own.slot == own.session_id.lower() and not own.is_reviewer


def waits(state: State) -> bool:
    own = state.queue
    return not own.has_slot and bool(own.awaited or must_ask(state)) and has_work(state)


def waiting_for(state: State) -> str:
    """In words that complete "Waiting for". A prerequisite that is in trouble comes first."""
    awaited = state.queue.awaited
    if troubled := next(((own, why) for own, why in awaited.items() if why), None):
        return f"task {short_id(troubled[0])}, which {troubled[1]}"
    if not awaited:
        return ITS_TURN
    named = ", ".join(map(short_id, list(awaited)[:NAMED_AT_MOST]))
    more = f" and {len(awaited) - NAMED_AT_MOST} more" if len(awaited) > NAMED_AT_MOST else ""
    return f"task{'s' * (len(awaited) > 1)} {named}{more}"


def needs_person(state: State) -> bool:
    return any(prompt.blocks for prompt in state.approvals.for_people)


def is_running(state: State) -> bool:
    return bool(state.turns.open or state.process.awaited or state.context.command)


def is_busy(state: State, *, is_gated: bool) -> bool:
    """`is_gated` is whether a slice holds the gate `idle`."""
    return is_running(state) or is_gated or has_work(state) or bool(state.bindings.reload)


def is_working(state: State) -> bool:
    """A failure keeps its slot until the queue has heard of it, since that may pause the queue."""
    own = state.queue
    if own.has_slot and own.untold:
        return True
    is_on = own.has_slot or is_running(state)
    return bool(is_on or (has_work(state) and not waits(state))) and not needs_person(state)
