"""Freeing the files of archived sessions."""

from __future__ import annotations

from moorage.ops.gateway.collecting import collect
from moorage.ops.gateway.handler import Call, Handler
from moorage.ops.protocol.retention import GC, Collected, GcParams


async def gc(call: Call, params: GcParams) -> Collected:
    return Collected(await collect(call.services, params.older_than, dry_run=params.dry_run))


HANDLERS = (Handler(GC, "console", gc),)
