"""An agent's own to-do list."""

from __future__ import annotations

from typing import Literal

from moorage.events.model.base import Shape

MAX_TODOS, MAX_TODO_CHARS = 100, 300

TodoStatus = Literal["pending", "inProgress", "completed"]


class Todo(Shape, frozen=True):
    """It has an `id` if its agent changes the entries one by one."""

    text: str
    status: TodoStatus
    id: str | None = None
