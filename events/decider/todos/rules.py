"""Keeping the latest list. It belongs to a conversation, and goes with that."""

from __future__ import annotations

from msgspec.structs import replace

from moorage.events.decider.context.types import ContextWasReset
from moorage.events.decider.lifecycle.types import BranchChosen
from moorage.events.decider.schema import Draft, Event, State
from moorage.events.decider.todos import show
from moorage.events.decider.todos.types import TodosSet
from moorage.events.model import observations as seen
from moorage.events.model.slice import Slice
from moorage.events.model.todos import MAX_TODOS, Todo


def observe(draft: Draft, observation: seen.TodoObservation) -> None:
    before, turn = draft.state.todos, draft.state.turns.open
    if isinstance(observation, seen.TodosListed):
        todos = observation.todos
    else:
        todos = _changed(before, observation)
    if todos[-MAX_TODOS:] != before:
        draft.emit(TodosSet(draft.new_id("todos"), turn.id if turn else None, todos[-MAX_TODOS:]))


def _changed(todos: tuple[Todo, ...], change: seen.TodoChanged) -> tuple[Todo, ...]:
    by_id = {each.id: each for each in todos if each.id}
    if change.status == "deleted":
        by_id.pop(change.id, None)
    elif own := by_id.get(change.id):
        by_id[change.id] = replace(
            own, text=change.text or own.text, status=change.status or own.status
        )
    elif change.text:
        by_id[change.id] = Todo(change.text, change.status or "pending", change.id)
    return tuple(by_id.values())


def evolve(todos: tuple[Todo, ...], event: Event, at: int) -> tuple[Todo, ...]:
    match event:
        case TodosSet():
            return event.todos
        case BranchChosen():
            return ()
        case ContextWasReset(reset=reset) if reset.kind == "clear":
            return ()
    return todos


SLICE = Slice[State]("todos", evolve, inputs={seen.TodoObservation: observe}, show=show.SHOW)
