"""Reading one model's prices from the list that `genai-prices` ships.

To import that list takes half a second and 30 MiB, so this file runs as a process of its own:
it takes a model's name on its input, and prints that model's periods as JSON.
"""

from __future__ import annotations

import json
import sys
from datetime import UTC, date, datetime, time
from typing import Any

_KEYS = {
    "input": "input_mtok",
    "cached_input": "cache_read_mtok",
    "cache_write": "cache_write_mtok",
    "hour_cache_write": "cache_write_1h_mtok",
    "output": "output_mtok",
}


def periods(name: str) -> list[dict[str, Any]]:
    """Of a name like `PROVIDER/MODEL`, only that provider's prices count."""
    from genai_prices.data_snapshot import get_snapshot

    provider, _, model = name.partition("/") if "/" in name else (None, "", name)
    try:
        listed = get_snapshot().find_provider_model(model, None, provider, None)[1].prices
    except LookupError:
        return []
    if isinstance(listed, list):
        return [_when(each.constraint) | {"tiers": _tiers(each.prices)} for each in listed]
    return [{"tiers": _tiers(listed)}]


def _when(constraint: Any) -> dict[str, Any]:
    if constraint is None:
        return {}
    if hasattr(constraint, "start_date"):
        return {"since": _ms(constraint.start_date, time())}
    ends = (constraint.start_time, constraint.end_time)
    return {"daily": [_ms(date(1970, 1, 1), each) for each in ends]}


def _ms(day: date, at: time) -> int:
    return int(datetime.combine(day, at, at.tzinfo or UTC).timestamp() * 1000)


def _tiers(prices: object) -> list[dict[str, float]]:
    rates = {name: rate for name, key in _KEYS.items() if (rate := vars(prices).get(key))}
    if not {"input", "output"} <= rates.keys():
        return []  # the list does not tell a free model from one that is not priced by the token
    starts = {tier.start for rate in rates.values() for tier in getattr(rate, "tiers", ())}
    return [
        {"above": start} | {name: _rate(rate, start) for name, rate in rates.items()}
        for start in sorted({0, *starts})
    ]


def _rate(rate: Any, start: int) -> float:
    reached = [tier.price for tier in getattr(rate, "tiers", ()) if tier.start <= start]
    return float(reached[-1] if reached else getattr(rate, "base", rate))


if __name__ == "__main__":
    json.dump(periods(sys.stdin.buffer.read().decode()), sys.stdout)
