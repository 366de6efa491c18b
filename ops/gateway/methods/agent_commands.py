"""An agent's own commands and skills."""

from __future__ import annotations

from moorage.events.decider.agent_commands.types import RunCommand
from moorage.events.model.operation import Operation
from moorage.ops.gateway.handler import Handler
from moorage.ops.gateway.mutations import mutation
from moorage.ops.gateway.reads import scan
from moorage.ops.protocol import SessionParams
from moorage.ops.protocol import agent_commands as protocol
from moorage.storage import log, queries
from moorage.storage.store import Store


def listed(store: Store, params: SessionParams) -> protocol.AgentCommands:
    with store.read() as txn:
        queries.need(txn, params.session_id)
        return protocol.AgentCommands(log.load(txn, params.session_id.lower()).state.commands)


def run(operation: Operation, params: protocol.RunCommandParams) -> RunCommand:
    return RunCommand(operation, params.name, params.arguments)


HANDLERS = (
    Handler(protocol.COMMANDS, "read", scan(listed)),
    # An agent expands a command by itself, and may then read files or run a shell unasked.
    Handler(protocol.RUN_COMMAND, "console", mutation(run)),
)
