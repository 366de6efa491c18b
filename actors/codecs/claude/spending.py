"""What Claude Code spends.

Each result has all that was used since the last, by model. What can be seen sooner is charged
ahead of it: the conversation's own requests, and the input of a sub-agent's.
"""

from __future__ import annotations

import re

from moorage.actors.codecs import charges, claude_usage
from moorage.actors.codecs.claude.wire import Wire
from moorage.actors.codecs.claude_usage import MODELS_KEPT, Counts, is_priced_by_it, plain_name
from moorage.actors.codecs.wire import Json, count, keep_newest, optional
from moorage.events.model.spending import Tokens

REQUESTS_KEPT = 256
_DATE = re.compile(r"-\d{8}$")


def of_request(usage: Json) -> Counts:
    names = ("input", "cache_read_input", "cache_creation_input", "output")
    for_an_hour = (optional(usage.get("cache_creation"), dict) or {}).get(
        "ephemeral_1h_input_tokens"
    )
    return Counts(Tokens(*(count(usage.get(f"{n}_tokens")) for n in names)), count(for_an_hour))


def _beyond(one: Counts, other: Counts) -> Counts:
    return Counts(charges.beyond(one.tokens, other.tokens), max(0, one.hour - other.hour))


def use_model(wire: Wire, model: object) -> None:
    if plain := plain_name(wire, model):
        charges.serve(wire, plain, priced_by_agent=is_priced_by_it(wire.link.knows_price, plain))


def on_account(wire: Wire, account: Json) -> None:
    source = str(account.get("tokenSource"))
    has_plan = account.get("subscriptionType") or source == "claude.ai" or "OAUTH" in source
    wire.link.on_subscription = bool(has_plan) and not account.get("apiKeySource")


def _asked_for(wire: Wire, answered_by: object) -> str:
    """Results go by the name in the request, which a model server need not repeat exactly."""
    link, said = wire.link, plain_name(wire, answered_by)
    own = link.serving.model if link.serving else plain_name(wire, link.api_model)
    like = (each for each in (own, *link.knows_price) if _DATE.sub("", said) in each)
    return next(like, said if "claude-" in said else own)


def on_request(wire: Wire, answered_by: object, counts: Counts) -> None:
    link, model = wire.link, _asked_for(wire, answered_by)
    if is_priced_by_it(link.knows_price, model) and not wire.around.has_price(model):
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
    told = claude_usage.by_model(wire, link.knows_price, by_model)
    # What was charged under a name that no result uses is among these under another.
    strays = [name for name in link.ahead if name not in link.knows_price]
    for model, whole, usd in told:
        rest = whole
        for name in (name for name in (model, *strays) if name in link.ahead):
            # What stays ahead is of a sub-agent's request that is still under way.
            rest, link.ahead[name] = (
                _beyond(rest, link.ahead[name]),
                _beyond(link.ahead[name], rest),
            )
        own = usd if rest == whole else None
        charges.charge(wire, model, rest.tokens, own, hour_cache_write=rest.hour)
    link.ahead = {name: each for name, each in link.ahead.items() if each.tokens.total}
    use_model(wire, link.serving and link.serving.model)
