"""An agent's own slash commands, custom commands and skills."""

from __future__ import annotations

from moorage.events.model.base import Shape

MAX_COMMANDS = 500


class AgentCommand(Shape, frozen=True):
    """`hint` says what may follow its name. `path` is a skill's file, if its agent needs that."""

    name: str
    description: str = ""
    hint: str = ""
    path: str | None = None


class PickedCommand(Shape, frozen=True):
    name: str
    arguments: str = ""
    path: str | None = None

    @property
    def line(self) -> str:
        return f"/{self.name} {self.arguments}".rstrip()
