"""Once the work is over, the last answer is judged. One that does not fit goes back to the agent,
up to `MAX_CORRECTIONS` times for each message. Until then the session does not count as done.
"""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from moorage.events.decider.answers import show, words
from moorage.events.decider.answers.types import (
    AnswerJudged,
    AnswerRead,
    Answers,
    JudgeAnswer,
    SchemaSet,
)
from moorage.events.decider.delivery import rules as delivery
from moorage.events.decider.delivery.types import MessageQueued
from moorage.events.decider.goals.types import GoalChanged
from moorage.events.decider.lifecycle.types import Create
from moorage.events.decider.output.types import NoteWritten
from moorage.events.decider.planning.types import PlanStaged
from moorage.events.decider.queue.types import TaskRetried
from moorage.events.decider.schema import Draft, Event, State
from moorage.events.decider.turns.types import TurnEnded, TurnStarted
from moorage.events.model import effects
from moorage.events.model.answers import MAX_CORRECTIONS, AnswerCheck
from moorage.events.model.edits import message_item_id
from moorage.events.model.items import Status
from moorage.events.model.slice import Point, Slice

COMMANDS_KEPT = 16
_UNCHECKED = AnswerCheck("unchecked")


def create(draft: Draft, command: Create) -> None:
    if command.output_schema:
        draft.emit(SchemaSet(command.output_schema))


def _is_due(state: State) -> bool:
    return _is_wanted(state) and not state.lifecycle.hold


def _is_wanted(state: State) -> bool:
    own, goal = state.answers, state.goals.goal
    if own is None or own.check != _UNCHECKED:
        return False
    # A goal that goes on has no answer yet, and one that was stopped must not be started again.
    is_unmet = goal and goal.status != "complete" and goal.updated_at >= own.turn_started_at
    is_busy = state.is_at_work or state.goals.is_active or state.planning
    return not (is_unmet or is_busy)


def pending(state: State) -> Iterator[effects.Effect]:
    if state.answers and _is_due(state):
        yield JudgeAnswer(f"answer:{state.answers.turn_item_id}", state.answers.schema)


def on_reply(draft: Draft, effect: JudgeAnswer, read: AnswerRead) -> None:
    own = draft.state.answers
    assert own is not None
    may_try_again = own.corrections < MAX_CORRECTIONS and not read.is_final
    draft.emit(AnswerJudged(read.fault, may_try_again and read.fault is not None))
    if read.fault is None:
        return
    note = Status(words.misfit(read.fault), tone="warning")
    draft.emit(NoteWritten(draft.new_id("note"), None, note))
    if may_try_again:
        message_id = draft.new_name("correction")
        delivery.tell(draft, message_id, words.correction(own.schema, read.fault), queue=True)


def gate(state: State, point: Point) -> str | None:
    return "its answer to be checked" if point == "idle" and _is_due(state) else None


def evolve(own: Answers | None, event: Event, at: int) -> Answers | None:
    if isinstance(event, SchemaSet):
        return Answers(event.schema)
    if own is None:
        return None
    match event:
        case MessageQueued(message_id) if event.code_review or event.command:
            return replace(own, exempt=(*own.exempt, message_item_id(message_id))[-COMMANDS_KEPT:])
        case MessageQueued(origin=None | "task") | TaskRetried():
            return replace(own, corrections=0)
        case TurnStarted():
            return replace(own, check=None)
        case PlanStaged() | GoalChanged(goal=None) if own.check == _UNCHECKED:
            return replace(own, check=None)
        case TurnEnded(item_id, turn) if turn.outcome == "success":
            if (turn.final or turn.user_item_id) and turn.user_item_id not in own.exempt:
                started_at = turn.started_at or at
                return replace(
                    own, check=_UNCHECKED, turn_item_id=item_id, turn_started_at=started_at
                )
        case AnswerJudged(None):
            return replace(own, check=AnswerCheck("fits"), corrections=0)
        case AnswerJudged(str(fault), is_sent_back):
            check = AnswerCheck("misfits", words.misfit(fault))
            return replace(own, check=check, corrections=own.corrections + is_sent_back)
    return own


SLICE = Slice[State](
    "answers",
    evolve,
    after={Create: create},
    pending=pending,
    on_reply=on_reply,
    keeps_awake=lambda state: state.lifecycle.hold == "shutdown" and _is_wanted(state),
    gate=gate,
    show=show.SHOW,
)
