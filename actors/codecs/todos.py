"""Reading an agent's to-do list. Its model writes that, so it may have any shape."""

from __future__ import annotations

from typing import Any, Literal

from moorage.actors.codecs.wire import Json, Wire, optional
from moorage.events.model import observations as seen
from moorage.events.model.todos import MAX_TODO_CHARS, MAX_TODOS, Todo, TodoStatus
from moorage.events.text.cutting import clip

_STATUSES: dict[str, TodoStatus | Literal["deleted"]] = {
    "pending": "pending",
    "in_progress": "inProgress",
    "inProgress": "inProgress",
    "completed": "completed",
    "cancelled": "deleted",
    "deleted": "deleted",
}


def _text(wire: Wire[Any], given: object) -> str | None:
    return clip(wire.reason(given), MAX_TODO_CHARS) if isinstance(given, str) else None


def listed(wire: Wire[Any], entries: object, text_key: str = "content") -> None:
    todos = []
    for each in (e for e in (optional(entries, list) or ())[:MAX_TODOS] if isinstance(e, dict)):
        status = _STATUSES.get(str(each.get("status")), "pending")
        if (text := _text(wire, each.get(text_key))) and status != "deleted":
            todos.append(Todo(text, status))
    wire.observe(seen.TodosListed(tuple(todos)))


def changed(wire: Wire[Any], own_id: object, given: Json) -> None:
    text, status = _text(wire, given.get("subject")), _STATUSES.get(str(given.get("status")))
    wire.observe(seen.TodoChanged(str(own_id)[:64], text, status))
