"""Counting an ACP agent's tokens.

The protocol has a prompt's reply carry the conversation's total, but every agent that was tried
gives the turn's own. So all are read that way, which can only trip a budget early.
"""

from __future__ import annotations

import functools

from moorage.actors.codecs import charges
from moorage.actors.codecs.acp import dialects, spending
from moorage.actors.codecs.acp.wire import Tally, Wire
from moorage.actors.codecs.wire import Json, count, optional
from moorage.events.model import observations as seen
from moorage.events.model.spending import Tokens
from moorage.events.model.usage import ContextUse, Usage, add, usage


def read(given: Json) -> Usage:
    """Cached tokens and thoughts may be in the input and the output, or beside them."""
    names = ("input", "cachedWrite", "output", "thought", "total")
    inputs, stored, outputs, thought, total = (count(given.get(f"{n}Tokens")) for n in names)
    cached = count(given.get("cachedReadTokens", given.get("cachedInputTokens")))
    readings = [
        usage(all_inputs, cached, all_outputs, thought)
        for all_inputs in (inputs + cached + stored, inputs)
        for all_outputs in (outputs + thought, outputs)
    ]
    return next((each for each in readings if each.total_tokens == total), readings[0])


def _apart(given: Json) -> Tokens:
    used, stored = read(given), count(given.get("cachedWriteTokens"))
    return charges.apart(used.input_tokens, used.cached_input_tokens, stored, used.output_tokens)


def _counts_in(dialect: dialects.Dialect, result: Json) -> list[Json]:
    given = optional(result.get("usage"), dict) or {}
    if dialect is dialects.GEMINI:  # whose total leaves the thoughts out
        total = count(given.get("totalTokens")) + count(given.get("thoughtTokens"))
        return [given | {"totalTokens": total}]
    quota = (optional(result.get("_meta"), dict) or {}).get("quota") or {}
    if dialect is dialects.CLAUDE and (by_model := quota.get("model_usage")):
        # Only these hold its sub-agents, its compactions and its suggestions.
        return [each["token_count"] for each in by_model]
    return [given]


def on_reply(wire: Wire, result: Json | None) -> None:
    """A turn that fails or is cancelled may come with no count, though it was not free."""
    tally, counts = wire.link.tally, _counts_in(wire.dialect, result or {})
    used, tokens = functools.reduce(add, map(read, counts)), sum(map(_apart, counts), Tokens())
    wire.link.tally = Tally()
    if not used.total_tokens and wire.dialect.reads_each_request:
        tokens = Tokens(tally.earlier + tally.latest)
        used = charges.as_usage(tokens)
    if not tally.is_counted:
        spending.on_turn(wire, tokens, result or {})
        if used.total_tokens:
            wire.observe(seen.UsageAdded(used, None))


def on_request_counted(wire: Wire, given: Json) -> None:
    """Qwen Code counts each model request as it ends, and no turn."""
    wire.link.tally.is_counted = True
    spending.on_request(wire, _apart(given))
    wire.observe(seen.UsageAdded(read(given), None))


def on_context_read(wire: Wire, update: Json) -> None:
    if used := count(update.get("used")):
        size = count(update.get("size")) or None
        use = ContextUse(used, size, "reported" if size else "estimated")
        wire.observe(seen.UsageAdded(Usage(), use))
        is_repeated = "cost" in update or "_claude/rateLimit" in (update.get("_meta") or ())
        if wire.link.turn_id and not is_repeated:
            wire.link.tally.latest = used


def on_call_ended(wire: Wire) -> None:
    """The next reading is of another request."""
    tally = wire.link.tally
    tally.earlier, tally.latest = tally.earlier + tally.latest, 0


def on_sub_agent_read(wire: Wire, session: str, update: Json) -> None:
    """codex-acp leaves a sub-agent out of its counts, and gives only the size of each request."""
    if wire.dialect is dialects.CODEX:
        spending.on_sub_agents_request(wire, session, count(update.get("used")))
        wire.observe(seen.UsageAdded(usage(count(update.get("used")), 0, 0, 0), None))
