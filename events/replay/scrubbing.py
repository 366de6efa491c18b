"""Redacting a log for export. An input and its events change alike, so that it still verifies."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Iterable
from typing import Any, TypeVar

import msgspec
from msgspec import inspect
from msgspec.structs import replace

from moorage.events.decider.agent_process.types import Observed
from moorage.events.decider.guardian.types import DenialCounted
from moorage.events.decider.output.types import MessageWritten, TextAppended
from moorage.events.decider.schema import Commit
from moorage.events.model.items import Approval, ToolCall
from moorage.events.model.observations import TextGrew
from moorage.events.model.settings import Settings, SettingsPatch
from moorage.events.text.redaction import REDACTED, Redactor, secrets_in

T = TypeVar("T")

REMEMBERED_CHARS = 256


def masked_texts(commits: Iterable[Commit], redactor: Redactor) -> dict[str, str]:
    """Each streamed message that holds a secret, which may be split over any of its pieces."""
    growing: dict[str, list[str]] = {}
    masked: dict[str, str] = {}

    def close(item_id: str) -> None:
        text = "".join(growing.pop(item_id, ()))
        if (hidden := redactor.masked(text)) != text:
            masked[item_id] = hidden

    for event in (event for commit in commits for event in commit.events):
        if isinstance(event, TextAppended):
            growing.setdefault(event.item_id, []).append(event.text)
        elif isinstance(event, MessageWritten):
            close(event.was or event.item_id)
    for item_id in list(growing):
        close(item_id)
    return masked


class Scrubber:
    """Takes a log's commits in order, with the `masked_texts` of the same commits."""

    def __init__(self, redactor: Redactor, masked: dict[str, str]) -> None:
        self._redactor = redactor
        self._masked = masked
        self._values: dict[tuple[str, str], dict[str, int]] = {}
        self._done: Counter[str] = Counter()
        self._short_text = functools.lru_cache(maxsize=4096)(redactor.text)

    def commit(self, commit: Commit) -> Commit:
        pieces = [
            (event.item_id, event.text, self._next_piece(event))
            for event in commit.events
            if isinstance(event, TextAppended)
        ]
        given = self._scrub(commit.input)
        if isinstance(given, Observed):
            given = replace(given, observations=self._with_pieces(given.observations, pieces))
        events = self._with_pieces(self._scrub(commit.events), pieces)
        return replace(commit, input=given, events=events)

    def pass_over(self, commit: Commit) -> None:
        for event in commit.events:
            if isinstance(event, TextAppended):
                self._next_piece(event)

    def _next_piece(self, event: TextAppended) -> str:
        if event.item_id not in self._masked:
            return event.text
        start = self._done[event.item_id]
        self._done[event.item_id] += len(event.text)
        rest = self._masked[event.item_id][start : start + len(event.text)]
        return rest or self._text(event.text)

    def _with_pieces(
        self, parts: tuple[T, ...], pieces: list[tuple[str, str, str]]
    ) -> tuple[T, ...]:
        left = list(reversed(pieces))

        def with_piece(part: T) -> T:
            if not isinstance(part, TextGrew | TextAppended):
                return part
            is_next = left and left[-1][:2] == (part.item_id, part.text)
            return replace(part, text=left.pop()[2] if is_next else self._text(part.text))

        return tuple(map(with_piece, parts))

    def _text(self, text: str) -> str:
        is_short = len(text) <= REMEMBERED_CHARS
        return self._short_text(text) if is_short else self._redactor.text(text)

    def _scrub(self, value: Any, *, is_action: bool = False) -> Any:
        if isinstance(value, str):
            return self._redactor.action(value) if is_action else self._text(value)
        if isinstance(value, tuple | list):
            return type(value)(self._scrub(each, is_action=is_action) for each in value)
        if isinstance(value, dict):
            return {name: self._scrub(each, is_action=is_action) for name, each in value.items()}
        if not isinstance(value, msgspec.Struct) or isinstance(value, TextGrew | TextAppended):
            return value
        is_action = is_action or isinstance(value, ToolCall | Approval | DenialCounted)
        changes = {
            name: self._scrub(getattr(value, name), is_action=is_action)
            for name in _free_fields(type(value))
        }
        if isinstance(value, Settings | SettingsPatch) and isinstance(value.command_env, dict):
            changes["command_env"] = dict(map(self._variable, value.command_env.items()))
        return replace(value, **changes)

    def _variable(self, variable: tuple[str, str]) -> tuple[str, str]:
        """A later secret of the same name is numbered, so that a change of it is still one."""
        name, hidden = map(self._redactor.action, variable)
        hidden = REDACTED if any(secrets_in(dict([variable]))) else hidden
        values = self._values.setdefault((name, hidden), {})
        earlier = values.setdefault(variable[1], len(values))
        return name, f"{hidden} {earlier + 1}" if earlier else hidden


@functools.cache
def _free_fields(kind: type[msgspec.Struct]) -> tuple[str, ...]:
    """All but those with a fixed set of values, which a secret could happen to spell."""
    described = inspect.type_info(kind)
    assert isinstance(described, inspect.StructType)
    return tuple(
        field.name
        for field in described.fields
        if not any(
            isinstance(each, inspect.LiteralType)
            for each in getattr(field.type, "types", [field.type])
        )
    )
