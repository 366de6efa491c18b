"""An agent's own commands and skills."""

from __future__ import annotations

from moorage.events.model.agent_commands import AgentCommand
from moorage.events.model.base import Environment, Name, Prose, Shape
from moorage.events.model.results import Sent
from moorage.ops.protocol.base import MutationParams, MutationResult, SessionParams, session_method


class AgentCommands(Shape, frozen=True):
    """As its agent last listed them, so there are none until that has run."""

    commands: tuple[AgentCommand, ...]


class RunCommandParams(MutationParams, frozen=True):
    name: Name
    arguments: Prose = ""
    launch_env: Environment | None = None


COMMANDS = session_method("commands", SessionParams, AgentCommands)
RUN_COMMAND = session_method("runCommand", RunCommandParams, MutationResult[Sent])
