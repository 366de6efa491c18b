"""Making, listing and revoking named keys."""

from __future__ import annotations

import logging
from functools import partial

from moorage.events.model.base import Nothing
from moorage.ops import protocol
from moorage.ops.gateway import sign_in
from moorage.ops.gateway.handler import Call, Handler
from moorage.ops.gateway.offloading import in_thread

logger = logging.getLogger(__name__)


async def add(call: Call, params: protocol.AddKeyParams) -> protocol.AddedKey:
    token = await in_thread(call.services.keys.add, params.name, params.level)
    logger.info("The key %s is added by %r, and can %s.", params.name, call.client_id, params.level)
    return protocol.AddedKey(params.name, params.level, token)


async def listed(call: Call, params: Nothing) -> protocol.KeyList:
    return protocol.KeyList(call.services.keys.listed())


async def revoke(call: Call, params: protocol.RevokeKeyParams) -> Nothing:
    await sign_in.revoke(call.services, partial(call.services.keys.revoke, params.name))
    logger.info("The key %s is revoked by %r.", params.name, call.client_id)
    return Nothing()


HANDLERS = (
    Handler(protocol.ADD_KEY, "admin", add),
    Handler(protocol.KEYS, "admin", listed),
    Handler(protocol.REVOKE_KEY, "admin", revoke),
)
