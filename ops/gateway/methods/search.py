"""Searching everything said."""

from __future__ import annotations

from typing import Any

from moorage.ops import protocol
from moorage.ops.gateway.handler import Call, Handler
from moorage.ops.gateway.offloading import in_worker


async def search(call: Call, params: protocol.SearchParams) -> Any:
    found = await in_worker(call.services.reader, "find", str(call.runtime.folder.path), params)
    if not found["complete"]:
        call.services.indexer.catch_up()
    return found


HANDLERS = (Handler(protocol.SEARCH, "read", search),)
