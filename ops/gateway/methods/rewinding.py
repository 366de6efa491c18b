"""Going back to a checkpoint."""

from __future__ import annotations

from typing import Any

from msgspec.structs import replace

from moorage.actors.runtime.requests import Reply
from moorage.actors.session import rewinds
from moorage.events.model.checkpoints import Rewound
from moorage.events.model.operation import Operation
from moorage.ops import protocol
from moorage.ops.gateway.handler import Call, Handler
from moorage.ops.gateway.mutations import mutation_by, planned
from moorage.ops.protocol import MutationResult
from moorage.storage import log


async def _submit(
    call: Call, key: str, operation: Operation, params: protocol.RewindParams
) -> Reply:
    named, env = (
        (params.source_session_id, params.to, params.envelope.session_id),
        params.launch_env,
    )
    return await planned(
        call,
        key,
        operation,
        lambda: rewinds.to_new_session(call.runtime, *named, operation, env),
        env,
    )


async def rewind(call: Call, params: protocol.RewindParams) -> MutationResult[Any]:
    result = await mutation_by(_submit)(call, params)
    if not result.ok:
        return result
    with call.runtime.store.read() as txn:
        notes = log.load(txn, params.envelope.session_id.lower()).state.rewinding.notes
    return replace(result, value=Rewound(params.envelope.session_id, notes))


async def in_place(
    call: Call, key: str, operation: Operation, params: protocol.RewindInPlaceParams
) -> Reply:
    return await planned(
        call, key, operation, lambda: rewinds.in_place(call.runtime, key, params.to, operation)
    )


HANDLERS = (
    Handler(protocol.REWIND, "run", rewind),
    Handler(protocol.REWIND_IN_PLACE, "run", mutation_by(in_place)),
)
