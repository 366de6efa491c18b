"""What Codex spends: each thread's running total of tokens, and the account's rate limits."""

from __future__ import annotations

from contextlib import suppress

from moorage.actors.codecs import charges
from moorage.actors.codecs.codex.wire import Wire
from moorage.actors.codecs.wire import MALFORMED, Json, count, keep_newest
from moorage.events.model.spending import QuotaWindow, Tokens
from moorage.events.model.usage import Usage

TOTALS_KEPT = 512
COMPACTIONS_KEPT = 64
PLAIN_LIMIT = "codex"  # the others are those of single models


def _tokens(counts: Json) -> Tokens:
    names = ("input", "cachedInput", "cacheWriteInput", "output")
    return charges.apart(*(count(counts.get(f"{name}Tokens")) for name in names))


def read_usage(counts: Json) -> Usage:
    return charges.as_usage(_tokens(counts), count(counts.get("reasoningOutputTokens")))


def _thread_of(wire: Wire, params: Json) -> str:
    return params.get("threadId") or wire.link.thread_id or ""


def use_model(wire: Wire, model: object) -> None:
    if model:
        charges.serve(wire, model)


def on_settings(wire: Wire, params: Json) -> None:
    use_model(wire, params["threadSettings"].get("model"))


def on_usage(wire: Wire, params: Json) -> None:
    """A total is repeated at times, and one from before this process comes outside any turn."""
    link, thread_id = wire.link, _thread_of(wire, params)
    total, last = (_tokens(params["tokenUsage"].get(name) or {}) for name in ("total", "last"))
    before = link.totals.pop(thread_id, None)
    link.totals[thread_id] = total
    keep_newest(link.totals, TOTALS_KEPT)
    subagent = link.subagents.get(thread_id)
    if before is not None:
        added = charges.beyond(total, before)
    elif subagent.turn_id if subagent else link.turn_id and not wire.is_foreign(params):
        added = last
    else:
        return
    if added.total:
        link.compacting.pop(thread_id, None)
        _charge(wire, thread_id, added, is_one_request=added == last)


def _charge(wire: Wire, thread_id: str, tokens: Tokens, *, is_one_request: bool) -> None:
    link, subagent = wire.link, wire.link.subagents.get(thread_id)
    own = link.serving.model if link.serving else None
    model = link.rerouted.pop(thread_id, None) or (subagent and subagent.model) or own
    charges.charge(wire, model, tokens, is_one_request=is_one_request)


def on_compacting(wire: Wire, params: Json) -> None:
    wire.link.compacting[_thread_of(wire, params)] = wire.turn_of(params)
    keep_newest(wire.link.compacting, TOTALS_KEPT)


def read_compaction(wire: Wire, params: Json, *, is_last_try: bool = False) -> None:
    """One that OpenAI's server does is left out of the total. Only the rollout has its count."""
    link, thread_id = wire.link, _thread_of(wire, params)
    if thread_id not in link.compacting:
        return
    with suppress(OSError, *MALFORMED):
        for row in (r for r in wire.around.saved_rows(thread_id) if r.get("type") == "compacted"):
            record = row["payload"].get("latest_token_usage_record") or {}
            own_id = record.get("response_id")
            is_its_own = own_id and own_id == row["payload"].get("compaction_response_id")
            is_new = own_id not in link.compactions_read
            if is_its_own and is_new and record["turn_id"] == link.compacting[thread_id]:
                names = ("input", "cached_input", "cache_write_input", "output")
                tokens = charges.apart(*(count(record["usage"].get(f"{n}_tokens")) for n in names))
                link.compactions_read = [*link.compactions_read, str(own_id)][-COMPACTIONS_KEPT:]
                _charge(wire, thread_id, tokens, is_one_request=True)
                is_last_try = True
    if is_last_try:
        del link.compacting[thread_id]


def on_rerouted(wire: Wire, params: Json) -> None:
    """It is said of one response, before that is counted."""
    wire.link.rerouted[_thread_of(wire, params)] = charges.name(wire, params["toModel"])
    keep_newest(wire.link.rerouted, TOTALS_KEPT)


def on_rate_limits(wire: Wire, params: Json) -> None:
    limits = params["rateLimits"]
    credit, limit_id = limits.get("credits") or {}, limits.get("limitId") or PLAIN_LIMIT
    can_pay = credit.get("hasCredits") or credit.get("unlimited")
    stops = bool(limits.get("rateLimitReachedType") or not can_pay)
    prefix = "" if limit_id == PLAIN_LIMIT else f"{limit_id} "
    windows = [
        QuotaWindow(
            charges.name(wire, prefix + name),
            used := charges.amount(told.get("usedPercent")),
            count(told.get("windowDurationMins")) or None,
            charges.date_ms(told.get("resetsAt")),
            stops and (used or 0) >= 100,
        )
        for name in ("primary", "secondary")
        if (told := limits.get(name))
    ]
    full = (each.resets_at or 0 for each in windows if (each.used_percent or 0) >= 100)
    wire.link.resets_at = max(full, default=0) or None
    charges.report_quota(wire, windows)
