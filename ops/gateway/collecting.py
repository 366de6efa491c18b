"""Telling each session that was archived or landed long enough ago to give up its files.

Each then owes the rest itself, so a round that is cut short loses nothing, and can be made again.
"""

from __future__ import annotations

import asyncio
import logging
import secrets
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import msgspec

from moorage.actors.runtime.requests import Finish
from moorage.actors.session.retention import survey
from moorage.events.decider.retention.types import Free
from moorage.events.decider.schema import State
from moorage.events.model.operation import hosts_operation
from moorage.events.model.refusals import Refusal
from moorage.events.model.retention import Freed, age_ms
from moorage.ops.gateway.commands import ask
from moorage.ops.gateway.services import Services
from moorage.storage import log, schema
from moorage.storage.errors import DamagedError

logger = logging.getLogger(__name__)

MIN_PAUSE_S, MAX_PAUSE_S = 5, 3600


def _due(services: Services, age: int) -> Iterator[State]:
    runtime = services.runtime
    with runtime.store.read() as txn:
        found = ((key, row.summary.session) for key, row in txn.scan(schema.SESSIONS))
        keys = [key.decode() for key, session in found if session.archived or session.landing]
    for key in keys:
        with suppress(DamagedError), runtime.store.read() as txn:
            state = log.load(txn, key).state
            if state.exists and state.retention.is_due(runtime.now_ms(), age):
                yield state


async def collect(services: Services, older_than: str, *, dry_run: bool) -> tuple[Freed, ...]:
    runtime, age, results = services.runtime, age_ms(older_than), []
    for state in await asyncio.to_thread(lambda: list(_due(services, age))):
        named = partial(Freed, state.identity.session_id, state.lifecycle.title)
        if dry_run:
            found = await asyncio.to_thread(survey, runtime, state.identity)
            results.append(named(found.size, found.kept))
            continue
        free = Free(hosts_operation("host", runtime.now_ms(), secrets.token_hex()), age)
        reply = await ask(
            services.supervisor, state.identity.session_id.lower(), partial(Finish, free)
        )
        results.append(
            named(kept=reply.message)
            if isinstance(reply, Refusal)
            else msgspec.convert(reply, Freed)
        )
    return tuple(results)


def pause_s(older_than: str | None) -> float:
    """Between rounds. With a short age, an hour would keep files many times that long."""
    return (
        min(max(age_ms(older_than) / 1000, MIN_PAUSE_S), MAX_PAUSE_S) if older_than else MAX_PAUSE_S
    )


async def keep_collecting(services: Services) -> None:
    while True:
        if older_than := services.current_config().retention.older_than:
            for each in await collect(services, older_than, dry_run=False):
                said = f"Its files are kept. {each.kept}" if each.kept else "Its files are freed."
                logger.info("%s", said, extra={"session_id": each.session_id})
        await asyncio.sleep(pause_s(older_than))
