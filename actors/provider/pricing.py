"""Adding to an agent's charges what they cost."""

from __future__ import annotations

from collections.abc import Mapping

from msgspec.structs import replace

from moorage.actors import prices
from moorage.actors.codecs.link import Progress
from moorage.actors.runtime.shared import Runtime
from moorage.events.model import observations as seen
from moorage.events.model.spending import Charge


def added(runtime: Runtime, agent: str, progress: Progress) -> Progress:
    """It may block the first time that it sees a model."""
    if not any(type(each) in (seen.Charged, seen.Serving) for each in progress.observations):
        return progress
    own, at_ms = runtime.settings().prices, runtime.now_ms()

    def named(model: str) -> str:
        return model if model and agent != prices.DEMO_MODEL else agent

    def completed(each: seen.Observation) -> seen.Observation:
        if isinstance(each, seen.Charged):
            charge = replace(each.charge, model=named(each.charge.model))
            return seen.Charged(priced(replace(each, charge=charge), own, at_ms))
        if isinstance(each, seen.Serving):
            each = replace(each, model=named(each.model))
            if each.model not in own:
                prices.LIST.read_ahead(each.model)
        return each

    return replace(progress, observations=tuple(map(completed, progress.observations)))


def priced(told: seen.Charged, own: Mapping[str, prices.PriceSettings], at_ms: int) -> Charge:
    """An agent's figure goes before the list, since the agent knows who served each request."""
    charge, tokens = told.charge, told.charge.tokens
    if settings := own.get(charge.model):
        price = settings.price
        return replace(charge, usd=price.of(tokens), priced_by="config", price=price)
    if charge.usd:
        return replace(charge, priced_by="agent")
    size = tokens.total - tokens.output if told.is_one_request else 0
    if (tier := prices.LIST.tier(charge.model, at_ms, size)) is None:
        return replace(charge, usd=None)
    price = tier.price_with(min(1, told.hour_cache_write / max(1, tokens.cache_write)))
    return replace(charge, usd=price.of(tokens), priced_by="list", price=price)
