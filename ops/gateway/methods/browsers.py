"""Signing browsers in and out."""

from __future__ import annotations

from functools import partial

from moorage.events.keys.levels import Need
from moorage.events.model.base import Nothing
from moorage.ops import protocol
from moorage.ops.gateway import sign_in
from moorage.ops.gateway.handler import Call, Handler
from moorage.ops.gateway.offloading import in_thread


async def invite(call: Call, params: protocol.InviteParams) -> protocol.Invitation:
    """The code is in the fragment, which a browser sends to no server or proxy."""
    code, until = await in_thread(call.services.browsers.invite, params.level)
    return protocol.Invitation(f"{call.services.base_url}/#code={code}", until)


async def listed(call: Call, params: Nothing) -> protocol.BrowserList:
    return protocol.BrowserList(call.services.browsers.listed())


async def revoke(call: Call, params: protocol.RevokeParams) -> Nothing:
    await sign_in.revoke(call.services, partial(call.services.browsers.revoke, params.id))
    return Nothing()


def need_to_revoke(call: Call, params: protocol.RevokeParams) -> Need | None:
    is_own = (call.holder.kind, call.holder.name) == ("browser", params.id)
    return None if is_own else Need("console", "Signing another browser out")


HANDLERS = (
    Handler(protocol.INVITE, "admin", invite),
    Handler(protocol.BROWSERS, "read", listed),
    Handler(protocol.REVOKE, "read", revoke, need_to_revoke),
)
