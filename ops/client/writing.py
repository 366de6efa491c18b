"""The client's calls for writing to an agent: commands, plan mode, files and queued messages."""

from __future__ import annotations

from collections.abc import Mapping

from moorage.events.model.agent_commands import AgentCommand
from moorage.events.model.items import Block
from moorage.events.model.pages import Submission
from moorage.events.model.settings import Configured
from moorage.ops.client.connected import Connected
from moorage.ops.protocol import SessionParams
from moorage.ops.protocol.agent_commands import COMMANDS, RUN_COMMAND
from moorage.ops.protocol.delivery import WITHDRAW
from moorage.ops.protocol.file_names import FIND_FILES, FindFilesParams
from moorage.ops.protocol.planning import SET_PLANNING


class WritingCalls(Connected):
    async def commands(self, session_id: str) -> tuple[AgentCommand, ...]:
        """The slash commands, custom commands and skills that its agent offers."""
        return (await self._call(COMMANDS, SessionParams(session_id))).commands

    async def run_command(
        self,
        session_id: str,
        name: str,
        arguments: str = "",
        *,
        env: Mapping[str, str] | None = None,
    ) -> Submission:
        """Runs one of `commands` as a turn of its own, after any that is running."""
        fields = {"name": name, "arguments": arguments, "launchEnv": env and dict(env)}
        return (await self._transport.mutate(RUN_COMMAND, session_id, fields)).submission

    async def set_planning(
        self, session_id: str, planning: bool, *, env: Mapping[str, str] | None = None
    ) -> Configured:
        """In plan mode its agent can change nothing until a person approves its plan."""
        fields = {"planning": planning, "launchEnv": env and dict(env)}
        return await self._transport.mutate(SET_PLANNING, session_id, fields)

    async def withdraw(self, session_id: str, client_message_id: str) -> tuple[Block, ...]:
        """Takes back a message that is still queued, and returns it."""
        fields = {"clientMessageId": client_message_id}
        return (await self._transport.mutate(WITHDRAW, session_id, fields)).blocks

    async def find_files(self, session_id: str, query: str) -> tuple[str, ...]:
        return (await self._call(FIND_FILES, FindFilesParams(session_id, query))).paths
