"""The commands that a person can type after a slash: Moorage's own, and then the agent's."""

from __future__ import annotations

from collections.abc import Mapping

from moorage.events.model.agent_commands import AgentCommand
from moorage.ops.client import Client

OWN = (
    AgentCommand("plan", "Change nothing until you approve a plan; again, to leave that", "[task]"),
    AgentCommand("compact", "Have the agent summarize its context"),
    AgentCommand("clear", "Give the agent an empty context"),
)


async def offered(client: Client, session_id: str) -> tuple[AgentCommand, ...]:
    return (*OWN, *await client.commands(session_id))


async def run(client: Client, session_id: str, line: str, env: Mapping[str, str] | None) -> bool:
    """False if the line names no command, as a path does, and so is a message."""
    name, *rest = line.split(maxsplit=1)
    if name[0] != "/" or all(each.name != name[1:] for each in await offered(client, session_id)):
        return False
    arguments = "".join(rest)
    if name == "/plan":
        is_planning = (await client.describe(session_id)).is_planning
        await client.set_planning(session_id, bool(arguments) or not is_planning, env=env)
        if arguments:
            await client.send(session_id, arguments, env=env)
    elif name in ("/compact", "/clear"):
        await (client.compact if name == "/compact" else client.clear)(session_id)
    else:
        await client.run_command(session_id, name[1:], arguments, env=env)
    return True
