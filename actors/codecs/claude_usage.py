"""Claude Code's counts and rate limits, which also come by way of claude-agent-acp."""

from __future__ import annotations

import re
from typing import Any

from moorage.actors.codecs import charges
from moorage.actors.codecs.conversation import ConversationWire
from moorage.actors.codecs.wire import Json, LinkState, count, keep_newest
from moorage.events.model.spending import QuotaWindow, Tokens

MODELS_KEPT = 64
USAGE_LIMIT = "usage_limit_reached"

_CONTEXT_SIZE = re.compile(r"\[\w+\]$")  # as in "claude-opus-5[1m]"
_MINUTES = {"five_hour": 5 * 60, "seven_day": 7 * 24 * 60}


class Counts(LinkState):
    tokens: Tokens = Tokens()
    hour: int = 0  # the cache writes that are kept for an hour


def of_model(usage: Json) -> Counts:
    names = ("input", "cacheReadInput", "cacheCreationInput", "output")
    tokens = Tokens(*(count(usage.get(f"{name}Tokens")) for name in names))
    return Counts(tokens, count(usage.get("cacheCreationEphemeral1hInputTokens")))


def plain_name(wire: ConversationWire[Any], model: object) -> str:
    return _CONTEXT_SIZE.sub("", charges.name(wire, model))


def is_priced_by_it(knows_price: dict[str, bool], model: str) -> bool:
    """Until a result has said, it is taken to know its maker's models."""
    return knows_price.get(model, "claude-" in model)


def by_model(
    wire: ConversationWire[Any], knows_price: dict[str, bool], told: Json
) -> list[tuple[str, Counts, object]]:
    """Each with its dollars, unless those are a guess. That is noted in `knows_price`."""
    found = []
    for name, usage in told.items():
        model, knows = plain_name(wire, name), usage.get("costBasis", "unknown") != "unknown"
        knows_price[model] = knows
        found.append((model, of_model(usage), usage.get("costUSD") if knows else None))
    keep_newest(knows_price, MODELS_KEPT)
    return found


def on_rate_limit(wire: ConversationWire[Any], info: Json) -> None:
    """`info` itself is about the window that binds. With paid extra use, it stops nothing."""
    binding, told = info.get("rateLimitType"), dict(info.get("unifiedWindows") or {})
    is_rejected = info.get("status") == "rejected"
    if binding:
        told = {binding: None} | told | {binding: info | told.get(binding, {})}
    is_stopped = is_rejected and bool(binding) and not info.get("isUsingOverage")
    windows = [_window(wire, n, each, is_stopped and n == binding) for n, each in told.items()]
    charges.report_quota(wire, windows)
    wire.link.is_at_limit = is_stopped
    if is_rejected:
        wire.link.resets_at = charges.date_ms(info.get("resetsAt"))


def _window(wire: ConversationWire[Any], name: str, told: Json, is_spent: bool) -> QuotaWindow:
    share = charges.amount(told.get("utilization"))
    return QuotaWindow(
        charges.name(wire, name),
        None if share is None else round(share * 100, 2),
        next((minutes for start, minutes in _MINUTES.items() if name.startswith(start)), None),
        charges.date_ms(told.get("resetsAt")),
        is_spent,
    )
