"""Money and caps in plain words."""

from __future__ import annotations

from moorage.events.model.caps import Cap, Halt
from moorage.events.model.items import Turn
from moorage.events.model.spending import Cost
from moorage.events.text.cutting import quoted

_WHOSE = {"session": "its cap", "batch": "its batch's cap", "day": "the daily cap"}


def dollars(usd: float) -> str:
    """Small amounts keep their digits, so that none reads as free."""
    if 0 < usd < 0.0001:
        return "<$0.0001"
    whole = f"${usd:,.4f}" if usd < 1 else f"${usd:,.2f}00"
    return whole[:-2] + whole[-2:].rstrip("0")


def cost_in_words(cost: Cost | None, *, is_short: bool = False) -> str:
    if cost is None or not (cost.tokens or cost.usd):
        return ""
    if cost.unpriced_tokens == cost.tokens and not cost.usd:
        return "unpriced"
    has_more = cost.unpriced_tokens > 0
    if is_short:
        return f"{'~' * cost.on_subscription}{dollars(cost.usd)}{'+?' * has_more}"
    return f"{dollars(cost.usd)}{' at API prices' * cost.on_subscription}{' + unpriced' * has_more}"


def used_in(turn: Turn) -> list[str]:
    tokens = [f"{turn.usage.total_tokens:,} tokens"] if turn.usage else []
    return [*tokens, *filter(None, [cost_in_words(turn.cost)])]


def cap_in_words(cap: Cap) -> str:
    return f"{_WHOSE[cap.scope]} of {dollars(cap.usd)}"


def spent_of(cap: Cap) -> str:
    return f"{dollars(cap.spent_usd)} of {cap_in_words(cap)} is spent."


def why_halted(halt: Halt) -> str:
    if model := halt.unpriced_model:
        return f"The model {model} has no price, so {cap_in_words(halt.cap)} cannot be kept."
    return f"It has reached {cap_in_words(halt.cap)}, with {dollars(halt.cap.spent_usd)} spent."


def awaited(halt: Halt) -> str:
    """In words that complete "Waiting for"."""
    if halt.unpriced_model:
        return f"a price for {halt.unpriced_model}"
    cap = cap_in_words(halt.cap)
    return f"{cap} to be raised" if halt.needs_person else f"the next day, since {cap} is reached"


def lines_to_add(model: str) -> str:
    return (
        "Add these lines to config.toml, in dollars for a million tokens:\n"
        f"[prices.{quoted(model)}]\ninput = 0.00\ncached_input = 0.00\ncache_write = 0.00\n"
        "output = 0.00"
    )


def way_out(halt: Halt, session: str) -> str:
    if halt.unpriced_model:
        return lines_to_add(halt.unpriced_model)
    if halt.needs_person:
        return f"To go on, raise it: moorage configure {session} --max-cost USD"
    return "It goes on tomorrow, or once `daily_usd` under [spending] in config.toml is raised."
