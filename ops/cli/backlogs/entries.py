"""A task as a backlog has it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from moorage.events.model.tasks import MAX_TASKS


@dataclass(frozen=True)
class Entry:
    """`options` are those that the file gives this task alone."""

    line: int
    text: str
    name: str | None = None
    title: str | None = None
    issue: int | None = None
    options: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Contents:
    entries: list[Entry]
    defaults: Mapping[str, Any] = field(default_factory=dict)


class BacklogError(ValueError):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


def too_many(line: int) -> BacklogError:
    return BacklogError(
        line,
        f"This is task {MAX_TASKS + 1:,}, and a batch has up to {MAX_TASKS:,}. Split the file.",
    )


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1
