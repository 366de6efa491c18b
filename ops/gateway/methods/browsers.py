"""Signing browsers in and out."""

from __future__ import annotations

from moorage.events.model import refusals
from moorage.events.model.base import Nothing
from moorage.ops import protocol
from moorage.ops.gateway.framing import named
from moorage.ops.gateway.handler import Call, Handler
from moorage.ops.gateway.offloading import in_thread


async def invite(call: Call, params: Nothing) -> protocol.Invitation:
    """The code is in the fragment, which a browser sends to no server or proxy."""
    code, until = await in_thread(call.services.browsers.invite)
    return protocol.Invitation(f"{call.services.base_url}/#code={code}", until)


async def listed(call: Call, params: Nothing) -> protocol.BrowserList:
    return protocol.BrowserList(call.services.browsers.listed())


async def revoke(call: Call, params: protocol.RevokeParams) -> Nothing:
    if not await in_thread(call.services.browsers.revoke, params.id):
        raise named(refusals.INVALID, "No such browser is signed in.")
    for tell_connection in call.services.on_revoke:
        tell_connection()
    return Nothing()


HANDLERS = (
    Handler(protocol.INVITE, "admin", invite),
    Handler(protocol.BROWSERS, "read", listed),
    Handler(protocol.REVOKE, "run", revoke),
)
