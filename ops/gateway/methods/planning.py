"""Plan mode."""

from __future__ import annotations

from moorage.actors.errors import LaunchError
from moorage.actors.runtime.requests import Reply
from moorage.events.decider.planning import rules
from moorage.events.decider.planning.types import SetPlanning
from moorage.events.model.operation import Operation
from moorage.events.model.refusals import Refusal
from moorage.ops.gateway import creation
from moorage.ops.gateway.handler import Call, Handler
from moorage.ops.gateway.mutations import mutation_by, planned
from moorage.ops.protocol.planning import SET_PLANNING, SetPlanningParams
from moorage.storage import log, queries


async def set_planning(
    call: Call, key: str, operation: Operation, params: SetPlanningParams
) -> Reply:
    def plan() -> SetPlanning:
        if not params.planning:
            return SetPlanning(operation, None)
        with call.runtime.store.read() as txn:
            queries.need(txn, key)
            identity = log.load(txn, key).state.identity
        patch = creation.checked_change(identity, rules.confined(identity.settings), call.runtime)
        if isinstance(patch, Refusal):
            raise LaunchError(f"Plan mode needs a read-only sandbox. {patch.message}")
        return SetPlanning(operation, patch)

    return await planned(call, key, operation, plan, params.launch_env)


HANDLERS = (Handler(SET_PLANNING, "run", mutation_by(set_planning)),)
