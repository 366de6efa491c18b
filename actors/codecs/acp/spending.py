"""What an ACP agent spends. The protocol names no model in a count, so each agent has its way."""

from __future__ import annotations

import re

from moorage.actors.codecs import charges, claude_usage
from moorage.actors.codecs.acp import dialects
from moorage.actors.codecs.acp.wire import Wire
from moorage.actors.codecs.wire import Json, count, optional
from moorage.events.model.spending import Tokens

# Only Claude Code's own messages hold all that it used, and its limits, in a turn that fails.
_OWN_MESSAGES = [{"type": "result"}, {"type": "rate_limit_event"}]
ASK_FOR_MESSAGES = {"claudeCode": {"emitRawSDKMessages": _OWN_MESSAGES}}

_ALIAS = re.compile(r"default|auto(-.*)?")
# As in Qwen Code's "$runtime|openai|qwen3-max(openai)", and codex-acp's "gpt-5.5[high]".
_TRIMMINGS = re.compile(r"^\$runtime\|[^|]*\||\([\w-]*\)$|\[\w*\]$")


def _real_name(wire: Wire, given: object) -> str | None:
    name = _TRIMMINGS.sub("", charges.name(wire, given))
    return None if not name or _ALIAS.fullmatch(name) else name


def _model(wire: Wire) -> str:
    return wire.link.serving.model if wire.link.serving else ""


def _serve(wire: Wire, model: str) -> None:
    link = wire.link
    if wire.dialect is dialects.CLAUDE:
        is_priced = claude_usage.is_priced_by_it(link.knows_price, model)
    else:
        is_priced = bool(link.cost)
    charges.serve(wire, model, priced_by_agent=is_priced)


def name_model(wire: Wire) -> None:
    """The one that is chosen. What an alias stands for shows only in a turn."""
    chosen = wire.link.model
    if wire.dialect is not dialects.CLAUDE:  # which has only aliases
        name = _real_name(wire, chosen and chosen.current)
        if name or wire.dialect is not dialects.GEMINI:
            _serve(wire, name or "")


def on_opened(wire: Wire) -> None:
    wire.link.cost = wire.link.cost_charged
    name_model(wire)


def on_login(wire: Wire, params: Json) -> None:
    wire.link.on_subscription = params["authStatus"]["kind"] == "account"


def on_reading(wire: Wire, update: Json) -> None:
    link, meta = wire.link, optional(update.get("_meta"), dict) or {}
    cost = optional(update.get("cost"), dict) or {}
    if cost.get("currency") == "USD" and (usd := charges.amount(cost.get("amount"))) is not None:
        link.cost = usd
    if (model := _real_name(wire, meta.get("_claude/model"))) and model != _model(wire):
        _serve(wire, model)


def on_claudes_message(wire: Wire, params: Json) -> None:
    message = params["message"]
    if limit := message.get("rate_limit_info"):
        wire.link.on_subscription |= bool(limit.get("rateLimitType"))  # only a plan has windows
        claude_usage.on_rate_limit(wire, limit)
    wire.link.is_at_limit |= message.get("api_error") == claude_usage.USAGE_LIMIT
    by_model = optional(message.get("model_usage_since_last_result"), dict)
    if by_model is not None:
        wire.link.has_results = True
        for model, counts, usd in claude_usage.by_model(wire, wire.link.knows_price, by_model):
            charges.charge(wire, model, counts.tokens, usd, hour_cache_write=counts.hour)
        if wire.link.serving:
            _serve(wire, _model(wire))


def on_request(wire: Wire, tokens: Tokens) -> None:
    charges.charge(wire, _model(wire), tokens, is_one_request=True)


def on_sub_agents_request(wire: Wire, session: str, size: int) -> None:
    """With no more than its size, all of it is taken for fresh input."""
    sub_agent = wire.link.sub_agents[session]
    if size != sub_agent.latest:
        sub_agent.latest, model = size, _real_name(wire, sub_agent.model) or _model(wire)
        charges.charge(wire, model, Tokens(size), is_one_request=True)


def on_turn(wire: Wire, tokens: Tokens, result: Json) -> None:
    link = wire.link
    if link.has_results:
        return
    usd = _new_cost(wire)
    if wire.dialect is dialects.GEMINI:
        tokens = _charge_other_models(wire, tokens, result)
    if link.serving:
        _serve(wire, _model(wire))
    charges.charge(wire, _model(wire), tokens, usd)


def _new_cost(wire: Wire) -> float | None:
    """The agent gives the conversation's total. One that has shrunk has started over."""
    before, now = wire.link.cost_charged, wire.link.cost
    if now is None or now == before:
        return None
    wire.link.cost_charged = now
    if now:
        wire.keep_mark()
    return None if before is None else now - before if now > before else now


def _charge_other_models(wire: Wire, tokens: Tokens, result: Json) -> Tokens:
    """Returns the share of the turn's first model, which gets all that is not told apart.

    Gemini CLI gives no model's cached input or thoughts, and names the one that it has picked
    only for a turn's first request.
    """
    listed = ((result.get("_meta") or {}).get("quota") or {}).get("model_usage") or ()
    named = [(name, each) for each in listed if (name := _real_name(wire, each["model"]))]
    if named:
        _serve(wire, named[0][0])
    for name, each in named[1:]:
        used, written = (count(each["token_count"].get(f"{n}_tokens")) for n in ("input", "output"))
        fresh = min(used, tokens.input)
        own = Tokens(fresh, min(used - fresh, tokens.cached_input), 0, min(written, tokens.output))
        charges.charge(wire, name, own)
        tokens = charges.beyond(tokens, own)
    return tokens
