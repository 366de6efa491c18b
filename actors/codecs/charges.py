"""Telling of what an agent spends, with its figures and names bounded."""

from __future__ import annotations

from typing import Any

from msgspec.structs import astuple

from moorage.actors.codecs.wire import Wire
from moorage.events.model import observations as seen
from moorage.events.model.spending import MAX_USD, Charge, QuotaWindow, Tokens, total_usd
from moorage.events.model.usage import Usage, usage
from moorage.events.text.cutting import clip

MAX_NAME_CHARS = 200
MAX_TOKENS = 10**10  # of one sort in one charge
MAX_WINDOWS = 16
LAST_DATE_MS = 2**47  # a date has at most four digits for its year


def name(wire: Wire[Any], given: object) -> str:
    """It is empty where the agent gives none. The provider then puts in the agent's own name."""
    return clip(wire.reason(given), MAX_NAME_CHARS) if isinstance(given, str) else ""


def amount(given: object) -> float | None:
    return float(given) if isinstance(given, int | float) and 0 <= given <= MAX_USD else None


def apart(all_input: int, cached: int, written: int, output: int) -> Tokens:
    """From a count of input that includes what was read from the cache and written to it."""
    cached = min(cached, all_input)
    written = min(written, all_input - cached)
    return Tokens(all_input - cached - written, cached, written, output)


def as_usage(tokens: Tokens, reasoning: int = 0) -> Usage:
    return usage(tokens.total - tokens.output, tokens.cached_input, tokens.output, reasoning)


def beyond(tokens: Tokens, other: Tokens) -> Tokens:
    return Tokens(*(max(0, a - b) for a, b in zip(astuple(tokens), astuple(other), strict=True)))


def charge(
    wire: Wire[Any],
    model: object,
    tokens: Tokens,
    usd: object = None,
    *,
    is_one_request: bool = False,
    hour_cache_write: int = 0,
) -> None:
    """Agents give 0 dollars for a model that they do not know, so that is no figure."""
    own = total_usd(amount(usd) or 0) or None
    if tokens.total or own:
        bounded = Tokens(*(min(each, MAX_TOKENS) for each in astuple(tokens)))
        made = Charge(name(wire, model), bounded, own, on_subscription=wire.link.on_subscription)
        wire.observe(seen.Charged(made, is_one_request, hour_cache_write))


def serve(wire: Wire[Any], model: object, *, priced_by_agent: bool = False) -> None:
    """A repeat does no harm, and is needed once a person has chosen the model anew."""
    wire.link.serving = seen.Serving(name(wire, model), priced_by_agent)
    wire.observe(wire.link.serving)


def date_ms(seconds: object) -> int | None:
    if isinstance(seconds, int | float) and 0 < seconds < LAST_DATE_MS / 1000:
        return round(seconds * 1000)
    return None


def report_quota(wire: Wire[Any], windows: list[QuotaWindow]) -> None:
    if windows:
        wire.observe(seen.QuotaRead(tuple(windows[:MAX_WINDOWS])))
