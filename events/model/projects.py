"""A project's own commands, from its `moorage.toml`."""

from __future__ import annotations

from typing import Annotated

import msgspec

from moorage.events.model.base import Shape

FILE = "moorage.toml"
MAX_COMMAND_CHARS = 16 * 1024

ShellCommand = Annotated[
    str, msgspec.Meta(min_length=1, max_length=MAX_COMMAND_CHARS, pattern=r"^[^\x00]*$")
]


class Commands(Shape, frozen=True):
    setup: str | None = None
    teardown: str | None = None
    check: str | None = None

    @property
    def in_words(self) -> str:
        named = msgspec.structs.asdict(self).items()
        return "\n".join(f"{name}: {command}" for name, command in named if command)


class Project(Shape, frozen=True):
    """`name` is the path of its main checkout, or the URL that it was cloned from.

    It is `trusted` if a person has accepted exactly these commands, or if it has none.
    """

    name: str
    commands: Commands
    trusted: bool
