"""What the console has the host work out: HTML, a session's timeline, and notices."""

from __future__ import annotations

from typing import Any

from moorage.ops import protocol
from moorage.ops.gateway.handler import Call, Handler
from moorage.ops.gateway.offloading import in_worker
from moorage.ops.gateway.reads import need_session, scan
from moorage.ops.notifying import wording
from moorage.storage import outbox
from moorage.storage.store import Store

MAX_NOTICES = 50


async def render(call: Call, params: protocol.RenderParams) -> protocol.Rendered:
    return protocol.Rendered(await in_worker(call.services.renderer, "render", params.texts))


async def timeline(call: Call, params: protocol.TimelineParams) -> Any:
    need_session(call, params.session_id)
    return await in_worker(call.services.reader, "timeline", str(call.runtime.folder.path), params)


def notices(store: Store, params: protocol.NoticesParams) -> protocol.Notices:
    with store.read() as txn:
        last = outbox.last(txn)
        found = outbox.after(txn, last if params.after is None else params.after, MAX_NOTICES)
        return protocol.Notices(tuple(wording.notices(txn, found)), found[-1][0] if found else last)


HANDLERS = (
    Handler(protocol.RENDER, "read", render),
    Handler(protocol.TIMELINE, "read", timeline),
    Handler(protocol.NOTICES, "read", scan(notices)),
)
