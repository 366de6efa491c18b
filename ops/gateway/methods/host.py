"""The host itself: its settings, its nodes, and stopping it."""

from __future__ import annotations

import asyncio

from moorage.events.model.base import Nothing
from moorage.ops import protocol
from moorage.ops.cluster import overview
from moorage.ops.gateway.framing import RpcError
from moorage.ops.gateway.handler import Call, Handler
from moorage.ops.gateway.offloading import in_thread


async def initialize(call: Call, params: protocol.InitializeParams) -> protocol.Initialized:
    """A connection answers the first one itself, as it signs its client in."""
    raise RpcError(protocol.INVALID_REQUEST, "Already initialized.", "already_initialized")


async def nodes(call: Call, params: Nothing) -> protocol.Nodes:
    return await asyncio.to_thread(overview.nodes, call.services.cluster)


async def stop(call: Call, params: protocol.StopParams) -> Nothing:
    call.services.request_stop(params.keep_agents)
    return Nothing()


HANDLERS = (
    Handler(protocol.INITIALIZE, "read", initialize),
    Handler(protocol.HOST_DESCRIBE, "read", lambda call, _: in_thread(call.services.describe)),
    Handler(protocol.NODES, "read", nodes),
    Handler(protocol.HOST_STOP, "console", stop),
)
