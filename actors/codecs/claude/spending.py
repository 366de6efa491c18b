"""What Claude Code spends.

Each result has all that was used since the last, by model. What can be seen sooner is charged
ahead of it: the conversation's own requests, and the input of a sub-agent's.
"""

from __future__ import annotations

import re

from moorage.actors.codecs import charges
from moorage.actors.codecs.claude.wire import Counts, Wire
from moorage.actors.codecs.wire import Json, count, keep_newest, optional
from moorage.events.model.spending import Tokens

MODELS_KEPT = 64
REQUESTS_KEPT = 256
_CONTEXT_SIZE = re.compile(r"\[\w+\]$")  # as in "claude-opus-5[1m]"
_DATE = re.compile(r"-\d{8}$")


def of_request(usage: Json) -> Counts:
    names = ("input", "cache_read_input", "cache_creation_input", "output")
    for_an_hour = (optional(usage.get("cache_creation"), dict) or {}).get(
        "ephemeral_1h_input_tokens"
    )
    return Counts(Tokens(*(count(usage.get(f"{n}_tokens")) for n in names)), count(for_an_hour))


def of_model(usage: Json) -> Counts:
    names = ("input", "cacheReadInput", "cacheCreationInput", "output")
    tokens = Tokens(*(count(usage.get(f"{name}Tokens")) for name in names))
    return Counts(tokens, count(usage.get("cacheCreationEphemeral1hInputTokens")))


def _beyond(one: Counts, other: Counts) -> Counts:
    return Counts(charges.beyond(one.tokens, other.tokens), max(0, one.hour - other.hour))


def _plain(wire: Wire, model: object) -> str:
    return _CONTEXT_SIZE.sub("", charges.name(wire, model))


def _is_priced_by_it(wire: Wire, model: str) -> bool:
    """Until a result has said, it is taken to know its maker's models."""
    return wire.link.knows_price.get(model, "claude-" in model)


def use_model(wire: Wire, model: object) -> None:
    if plain := _plain(wire, model):
        charges.serve(wire, plain, priced_by_agent=_is_priced_by_it(wire, plain))


def on_account(wire: Wire, account: Json) -> None:
    source = str(account.get("tokenSource"))
    has_plan = account.get("subscriptionType") or source == "claude.ai" or "OAUTH" in source
    wire.link.on_subscription = bool(has_plan) and not account.get("apiKeySource")


def _asked_for(wire: Wire, answered_by: object) -> str:
    """Results go by the name in the request, which a model server need not repeat exactly."""
    link, said = wire.link, _plain(wire, answered_by)
    own = link.serving.model if link.serving else _plain(wire, link.api_model)
    like = (each for each in (own, *link.knows_price) if _DATE.sub("", said) in each)
    return next(like, said if "claude-" in said else own)


def on_request(wire: Wire, answered_by: object, counts: Counts) -> None:
    link, model = wire.link, _asked_for(wire, answered_by)
    if not counts.tokens.total or (
        _is_priced_by_it(wire, model) and not wire.around.has_price(model)
    ):
        return  # only the result has its dollars
    before = link.ahead.get(model, Counts())
    link.ahead[model] = Counts(before.tokens + counts.tokens, before.hour + counts.hour)
    keep_newest(link.ahead, MODELS_KEPT)
    charges.charge(wire, model, counts.tokens, is_one_request=True, hour_cache_write=counts.hour)


def on_subagents_message(wire: Wire, message: Json) -> None:
    """Each block of it comes with the same counts, in which the output is not final."""
    link, own_id = wire.link, optional(message.get("id"), str)
    if own_id and own_id not in link.requests_charged:
        link.requests_charged = [*link.requests_charged, own_id][-REQUESTS_KEPT:]
        counts = of_request((message.get("usage") or {}) | {"output_tokens": 0})
        on_request(wire, message.get("model"), counts)


def on_result(wire: Wire, by_model: Json) -> None:
    link = wire.link
    told = [(_plain(wire, name), usage) for name, usage in by_model.items()]
    for model, usage in told:
        link.knows_price[model] = usage.get("costBasis", "unknown") != "unknown"
        keep_newest(link.knows_price, MODELS_KEPT)
    # What was charged under a name that no result uses is among these under another.
    strays = [name for name in link.ahead if name not in link.knows_price]
    for model, usage in told:
        rest = whole = of_model(usage)
        for name in (name for name in (model, *strays) if name in link.ahead):
            # What stays ahead is of a sub-agent's request that is still under way.
            rest, link.ahead[name] = (
                _beyond(rest, link.ahead[name]),
                _beyond(link.ahead[name], rest),
            )
        usd = usage.get("costUSD") if rest == whole and link.knows_price.get(model) else None
        charges.charge(wire, model, rest.tokens, usd, hour_cache_write=rest.hour)
    link.ahead = {name: each for name, each in link.ahead.items() if each.tokens.total}
    use_model(wire, link.serving and link.serving.model)
