"""Approval rules, and what an approval asks for in the terms that they compare."""

from __future__ import annotations

from typing import Literal

from moorage.events.model.base import Shape

Decision = Literal["allow", "deny", "ask"]
Kind = Literal["command", "path", "host", "tool"]
KINDS: tuple[Kind, ...] = ("command", "path", "host", "tool")

RULE = "rule"  # as the one who resolved an approval


class Rule(Shape, frozen=True):
    """It has one of `command`, `path`, `host` and `tool`. `source` is its file and line."""

    decision: Decision
    command: str | None = None
    path: str | None = None
    host: str | None = None
    tool: str | None = None
    reason: str | None = None
    project: str | None = None
    source: str | None = None

    @property
    def kind(self) -> Kind:
        return next(kind for kind in KINDS if getattr(self, kind) is not None)

    @property
    def pattern(self) -> str:
        return str(getattr(self, self.kind))


class Ruling(Shape, frozen=True):
    """To allow several commands or files can take several rules."""

    decision: Decision
    rules: tuple[Rule, ...]


class Wanted(Shape, frozen=True):
    """The same for every agent. A command and a change of files have no `tool`.

    If it is `partial`, the agent asks for more than this says, so no rule may allow it.
    """

    directory: str
    command: str | None = None
    paths: tuple[str, ...] = ()
    host: str | None = None
    port: int | None = None
    tool: str | None = None
    partial: bool = False
