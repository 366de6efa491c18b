"""The event and the input of an agent's own commands."""

from __future__ import annotations

from moorage.events.model.agent_commands import AgentCommand
from moorage.events.model.base import Value
from moorage.events.model.operation import Once


class RunCommand(Once, frozen=True, tag="run_command"):
    name: str
    arguments: str = ""


class CommandsOffered(Value, frozen=True, tag="commands.offered"):
    commands: tuple[AgentCommand, ...]
