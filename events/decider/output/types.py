"""The state, events and inputs of the agent's output."""

from __future__ import annotations

from collections.abc import Iterable

from moorage.events.model.base import Value
from moorage.events.model.items import Message, Phase, Role, Status, ToolCall


class TextAppended(Value, frozen=True, tag="text.appended"):
    item_id: str
    turn_id: str | None
    role: Role
    text: str
    phase: Phase | None = None


class MessageWritten(Value, frozen=True, tag="text.written"):
    """With `streamed`, the text appended so far stands, and `body` holds the rest."""

    item_id: str
    turn_id: str | None
    body: Message
    streamed: bool = False
    was: str | None = None


class ToolWritten(Value, frozen=True, tag="tool.written"):
    item_id: str
    turn_id: str | None
    body: ToolCall
    first: bool = False


class OutputAppended(Value, frozen=True, tag="tool.output_appended"):
    item_id: str
    text: str


class ToolAbandoned(Value, frozen=True, tag="tool.abandoned"):
    """Its turn or agent ended first. With `lives_on`, its process may still be at work."""

    item_id: str
    lives_on: bool = False


class NoteWritten(Value, frozen=True, tag="note.written"):
    item_id: str
    turn_id: str | None
    body: Status


OutputEvent = (
    TextAppended | MessageWritten | ToolWritten | OutputAppended | ToolAbandoned | NoteWritten
)


_APPENDING = {TextAppended, OutputAppended}


def only_append(events: Iterable[object]) -> bool:
    return _APPENDING.issuperset(map(type, events))


class Work(Value, frozen=True):
    """A tool call that has not reported its end."""

    item_id: str
    turn_id: str | None
    is_command: bool
    abandoned: bool = False
