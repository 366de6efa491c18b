"""The event of an agent's to-do list."""

from __future__ import annotations

from moorage.events.model.base import Value
from moorage.events.model.todos import Todo


class TodosSet(Value, frozen=True, tag="todos.set"):
    item_id: str
    turn_id: str | None
    todos: tuple[Todo, ...]
