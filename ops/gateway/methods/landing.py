"""Landing a session's work."""

from __future__ import annotations

from moorage.actors.runtime.requests import Reply
from moorage.events.decider.landing.types import Land
from moorage.events.model.operation import Operation
from moorage.ops.gateway.commands import do
from moorage.ops.gateway.handler import Call, Handler
from moorage.ops.gateway.mutations import mutation_by
from moorage.ops.protocol.landing import LAND, LandParams


async def land(call: Call, key: str, operation: Operation, params: LandParams) -> Reply:
    """A key that is held to the host's defaults stands for a program, and not for a person."""
    wanted = (params.how, params.into, params.check, params.squash)
    return await do(call, key, Land(operation, *wanted, is_approved=not call.holder.is_limited))


HANDLERS = (Handler(LAND, "run", mutation_by(land)),)
