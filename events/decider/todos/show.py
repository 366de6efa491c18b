"""How a to-do list is shown."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.events.decider.todos.types import TodosSet
from moorage.events.decider.turns.show import open_turn
from moorage.events.model.edits import Edit, Put
from moorage.events.model.items import Status
from moorage.events.model.show import Show, Story, Told
from moorage.events.text.wording import progress_of


def words(event: TodosSet, story: Story) -> Told:
    return Told("agent", "session", f"updates its to-do list: {progress_of(event.todos)}")


def edits(event: TodosSet, at: int) -> Iterator[Edit]:
    text = f"To do: {progress_of(event.todos)}"
    yield Put(event.item_id, event.turn_id, Status(text, "todos", todos=event.todos))


SHOW = Show(TodosSet, words, lambda event, commit: open_turn(), edits)
