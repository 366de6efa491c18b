"""Noticing that the wall clock was set back, which no alarm can."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from functools import partial

from moorage.actors.runtime.requests import Do
from moorage.events.decider.triggers.types import ClockWentBack
from moorage.ops.gateway.commands import ask
from moorage.ops.gateway.framing import RpcError
from moorage.ops.gateway.services import Services
from moorage.storage import triggers
from moorage.storage.errors import StoreError

LOOK_EVERY_S = 10
# After a smaller step, the next slot is still the next.
LEAST_STEP_MS = 60_000


async def keep_watching(services: Services) -> None:
    while True:
        with suppress(StoreError, RpcError):
            with services.runtime.store.read() as txn:
                ahead = triggers.ahead_of(txn, services.runtime.now_ms() + LEAST_STEP_MS)
            for address in ahead:
                await ask(services.supervisor, address, partial(Do, ClockWentBack(), None))
        await asyncio.sleep(LOOK_EVERY_S)
