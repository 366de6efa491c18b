"""What was spent, and caps on it."""

from __future__ import annotations

import asyncio
import functools
from datetime import date, datetime, time, timedelta

from moorage.actors import prices
from moorage.actors.errors import LaunchError
from moorage.actors.runtime.requests import Reply
from moorage.actors.tuning import Tuning
from moorage.events.decider.caps.types import SetCap
from moorage.events.model.caps import Cap, Pot
from moorage.events.model.operation import Operation
from moorage.events.model.spending import NO_COST, Price
from moorage.events.model.usage_reports import HostUsage
from moorage.ops.gateway import access, capping
from moorage.ops.gateway.handler import Call, Handler
from moorage.ops.gateway.mutations import mutation_by, planned
from moorage.ops.protocol import SessionParams
from moorage.ops.protocol import spending as protocol
from moorage.storage import book, log, queries, quotas, usage
from moorage.storage.store import Store
from moorage.storage.tables import Transaction

DAYS_BY_DEFAULT = 30


def host_usage(
    store: Store | None, settings: Tuning, params: protocol.HostUsageParams, now_ms: int
) -> HostUsage:
    """It blocks. With no store, nothing has ever run."""
    today, daily_usd = book.day_of(now_ms), settings.spending.daily_usd
    first_day = date.fromisoformat(today.key) - timedelta(DAYS_BY_DEFAULT - 1)
    since = book.start_of(first_day) if params.since is None else params.since

    @functools.cache
    def price_on(model: str, day: str) -> Price | None:
        noon = datetime.combine(date.fromisoformat(day), time(12))
        return prices.price_on(model, settings.prices, int(noon.timestamp()) * 1000)

    rows, windows, spent_today = [], [], 0.0
    if store:
        with store.read() as txn:
            rows = usage.rows(txn, since, params.by, lambda m, at: price_on(m, book.day_of(at).key))
            windows, spent_today = quotas.listed(txn, now_ms), book.spent_in(txn, today)
    total, most = sum((row.cost for row in rows), NO_COST), protocol.MAX_USAGE_ROWS
    return HostUsage(
        total.usd,
        total.tokens,
        total.unpriced_tokens,
        total.on_subscription,
        since,
        today.key,
        params.by,
        tuple(rows[:most]),
        max(0, len(rows) - most),
        None if daily_usd is None else Cap(*today, daily_usd, spent_today),
        tuple(windows),
    )


async def of_host(call: Call, params: protocol.HostUsageParams) -> HostUsage:
    own = call.runtime
    return await asyncio.to_thread(
        lambda: host_usage(own.store, own.settings(), params, own.now_ms())
    )


async def of_session(call: Call, params: SessionParams) -> protocol.SessionSpending:
    def read() -> protocol.SessionSpending:
        daily_usd, now_ms = call.runtime.settings().spending.daily_usd, call.runtime.now_ms()
        with call.runtime.store.read() as txn:
            own = queries.need(txn, params.session_id).summary
            caps = book.caps_on(txn, usage.slot_of(own), daily_usd, now_ms)
            return protocol.SessionSpending(usage.of_tree(txn, own), tuple(caps))

    return await asyncio.to_thread(read)


def _pot(txn: Transaction, slot: str, params: protocol.SetCapParams) -> Pot:
    own = Pot("session", slot)
    if params.scope == "batch":
        if batch := book.cap_row(txn, own).batch:
            return Pot("batch", batch)
        raise LaunchError("That session is in no batch.")
    caps = [] if params.scope else book.caps_on(txn, slot, None, 0)
    return next((cap.pot for cap in sorted(caps, key=lambda cap: not cap.is_reached)), own)


async def set_cap(
    call: Call, key: str, operation: Operation, params: protocol.SetCapParams
) -> Reply:
    usd = None if params.usd == "none" else params.usd

    def plan() -> SetCap:
        with call.runtime.store.read() as txn:
            queries.need(txn, key)
            state = log.load(txn, key).state
            pot = _pot(txn, state.identity.slot, params)
            if need := capping.need_to_set(txn, pot, usd):
                access.require(call, need)
        if usd is not None:
            chosen = capping.charged_as(state.identity.provider, state.lifecycle.model)
            capping.check_priced(call.runtime, chosen or state.spending.models_to_price)
        return SetCap(operation, *pot, usd)

    return await planned(call, key, operation, plan)


HANDLERS = (
    Handler(protocol.HOST_USAGE, "read", of_host),
    Handler(protocol.SPENDING, "read", of_session),
    Handler(protocol.SET_CAP, "run", mutation_by(set_cap)),
)
