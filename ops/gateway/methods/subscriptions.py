"""Following a session or the whole host."""

from __future__ import annotations

from moorage.ops import protocol
from moorage.ops.gateway import streams
from moorage.ops.gateway.handler import Call, Handler
from moorage.ops.gateway.reads import need_session


async def subscribe(call: Call, params: protocol.SubscribeParams) -> protocol.Subscription:
    key, appends = _key(call, params.session_id), protocol.APPEND in call.capabilities
    frames = streams.session_frames(call.runtime, call.services.hub, params, appends=appends)
    return call.subscriptions.add(key, frames)


async def unsubscribe(call: Call, params: protocol.UnsubscribeParams) -> protocol.Unsubscribed:
    return call.subscriptions.remove(_key(call, params.session_id), params.subscription_id)


def _key(call: Call, session_id: str) -> str:
    """A session that is still followed may have been deleted."""
    if not call.subscriptions.of(session_id.lower()):
        need_session(call, session_id)
    return session_id.lower()


async def subscribe_host(call: Call, params: protocol.HostSubscribeParams) -> protocol.Subscription:
    frames = streams.host_frames(call.runtime, call.services.hub, params.session_id)
    return call.subscriptions.add(None, frames)


async def unsubscribe_host(call: Call, params: protocol.Subscription) -> protocol.Unsubscribed:
    return call.subscriptions.remove(None, params.subscription_id)


HANDLERS = (
    Handler(protocol.SUBSCRIBE, "read", subscribe),
    Handler(protocol.UNSUBSCRIBE, "read", unsubscribe),
    Handler(protocol.HOST_SUBSCRIBE, "read", subscribe_host),
    Handler(protocol.HOST_UNSUBSCRIBE, "read", unsubscribe_host),
)
