"""Moving a session to another directory."""

from __future__ import annotations

import asyncio

from moorage.actors.errors import LaunchError
from moorage.actors.machine import workspaces
from moorage.actors.machine.site import HeldUpError
from moorage.actors.runtime.requests import Reply
from moorage.events.decider.workspace.types import Move
from moorage.events.model import refusals
from moorage.events.model.operation import Operation
from moorage.events.model.places import Workplace
from moorage.events.model.refusals import Refusal
from moorage.ops import protocol
from moorage.ops.gateway.commands import do
from moorage.ops.gateway.handler import Call, Handler
from moorage.ops.gateway.mutations import earlier, mutation_by
from moorage.storage import log


async def move(call: Call, key: str, operation: Operation, params: protocol.MoveParams) -> Reply:
    found = await asyncio.to_thread(_found, call, key, params.cwd)
    if isinstance(found, Refusal):
        return earlier(call, key, operation) or found
    return await do(call, key, Move(operation, found))


def _found(call: Call, key: str, cwd: str) -> Workplace | Refusal:
    with call.runtime.store.read() as txn:
        state = log.load(txn, key).state
    if not state.exists:
        return refusals.no_such_session(key)
    identity, config = state.identity, call.services.config
    if identity.unplaced or identity.is_reviewer:
        return Refusal(refusals.INVALID, "This session has no directory of its own to move from.")
    roots = None if cwd in config.workspaces.values() else config.allowed_roots
    try:
        return call.runtime.machine(identity).do(workspaces.elsewhere, identity, cwd, roots)
    except HeldUpError as held:
        return held.refusal
    except LaunchError as error:
        return Refusal(refusals.INVALID, str(error))


HANDLERS = (Handler(protocol.MOVE, "run", mutation_by(move)),)
