"""How a goal's turns are going: whether they get anywhere, and how the last one went wrong."""

from __future__ import annotations

from msgspec.structs import replace

from moorage.events.decider.delivery.types import (
    CONTINUATION_ID,
    LAPSED,
    AttemptBegan,
    MessageQueued,
    MessagesRejected,
)
from moorage.events.decider.goals.types import Setback, TrackedGoal
from moorage.events.decider.guardian.types import BreakerTripped
from moorage.events.decider.output.types import ToolWritten
from moorage.events.decider.schema import Event
from moorage.events.decider.turns.types import TurnEnded
from moorage.events.model import envelope
from moorage.events.model.items import ToolCall
from moorage.events.task_tools import tools

CALLS_REMEMBERED = 256

# Their results differ each time, by the tokens used, and they get no work done.
_BOOKKEEPING = {f"{tools.NAMESPACE}/{name}" for name in (*tools.GOAL_TOOLS, tools.COMPACT)}
_CHANGE_NOTHING = ("read", "tool-search", "ask-user-question")


def evolve(current: TrackedGoal, event: Event, at: int) -> TrackedGoal:
    match event:
        case ToolWritten(body=call) if call.name not in _BOOKKEEPING:
            if call.category not in _CHANGE_NOTHING and not current.is_unchecked:
                current = replace(current, is_unchecked=True)
            return current if call.state == "running" else _with_call(current, call)
        case AttemptBegan(message_ids=ids, steer_turn_id=None):
            return replace(current, continuing=ids[0].startswith(CONTINUATION_ID))
        case MessageQueued(origin=None | "task"):
            return replace(current, idle_turns=0, continuing=False)
        case MessagesRejected(ids, reason) if reason != LAPSED:
            is_ours = ids[0].startswith(CONTINUATION_ID)
            return replace(current, setback=Setback(reason, at)) if is_ours else current
        case BreakerTripped():
            return replace(current, setback=Setback("The Guardian denied too many actions.", at))
        case TurnEnded():
            return _after_turn(current, event, at)
    return current


def _with_call(current: TrackedGoal, call: ToolCall) -> TrackedGoal:
    result = [call.state, call.exit_code, call.output and call.output.digest]
    calls = dict.fromkeys((*current.calls, envelope.digest([call.name, call.input, result])[:12]))
    succeeded = current.succeeded or call.state == "completed"
    return replace(current, calls=tuple(calls)[-CALLS_REMEMBERED:], succeeded=succeeded)


def _after_turn(current: TrackedGoal, ended: TurnEnded, at: int) -> TrackedGoal:
    turn, idle_turns, setback = ended.turn, current.idle_turns, current.setback
    faults = current.faults if turn.outcome != "success" else 0
    if current.succeeded and not set(current.calls) <= set(current.earlier_calls):
        idle_turns = faults = 0
    elif current.continuing and turn.outcome == "success":
        idle_turns += 1
    if turn.outcome == "failure" and turn.error:
        setback = Setback(turn.error.message, at, ended.limit)
        faults += ended.limit is not None and ended.limit.kind == "passing"
    elif turn.outcome == "success":
        setback = None
    current = replace(current, idle_turns=idle_turns, setback=setback, continuing=False)
    return replace(current, calls=(), earlier_calls=current.calls, succeeded=False, faults=faults)
