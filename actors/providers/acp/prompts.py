"""A turn is one `session/prompt`, which is answered only at its end."""

from __future__ import annotations

from msgspec.structs import replace

from moorage.actors.providers import attachments
from moorage.actors.providers.acp import history, opening
from moorage.actors.providers.acp.wire import Call, Prompt, Wire
from moorage.actors.providers.wire import Json, count, digest, opaque_id, optional
from moorage.events import observations as seen
from moorage.events.effects import Deliver, LookUp
from moorage.events.shapes import ImageBlock, TurnError
from moorage.events.usage import usage

_CUT_SHORT = {
    "max_tokens": "The model reached its limit of output tokens.",
    "max_turn_requests": "The agent reached its limit of requests for one turn.",
    "refusal": "The model refused to go on.",
}


def deliver(wire: Wire, effect: Deliver) -> None:
    link = wire.link
    for name, select, wanted in (
        ("model", link.model, effect.model),
        ("effort", link.effort, effect.effort),
    ):
        if wanted and (select is None or wanted not in select.labels):
            why = f"The agent does not offer the {name} {wanted!r} now."
            wire.observe(seen.AttemptRefused(effect.id, "rejected", why))
            return
        if wanted and select and wanted != select.current:
            link.held, named = effect, {"sessionId": link.id}
            if select.id:
                params = named | {"configId": select.id, "value": wanted}
                wire.call("session/set_config_option", params, Call("option", name))
            else:
                wire.call("session/set_model", named | {"modelId": wanted}, Call("option", name))
            return
    _write(wire, effect)


def on_option_set(wire: Wire, call: Call, result: Json | None, error: Json) -> None:
    link, effect = wire.link, wire.link.held
    if effect is None:
        return
    if result is None:
        link.held = None
        wire.observe(seen.AttemptRefused(effect.id, "rejected", wire.reason(error.get("message"))))
        return
    opening.read_options(wire, result)
    if call.ref == "model" and link.model and link.model.id is None:
        link.model.current = effect.model or ""
    link.held = None
    deliver(
        wire, replace(effect, model=None, effort=effect.effort if call.ref == "model" else None)
    )


def _write(wire: Wire, effect: Deliver) -> None:
    link = wire.link
    if (parts := wire.parts_to_send(effect)) is None:
        return
    mark = history.mark_of("".join(part for part in parts if isinstance(part, str)))
    if effect.launch_context:
        parts.insert(0, attachments.launch_context(effect.launch_context))
    link.prompt, link.heard = Prompt(effect.id, mark), None
    params = {"sessionId": link.id, "prompt": list(map(_content, parts))}
    wire.call("session/prompt", params, Call("prompt"))
    # At once, and not on its proof: a model may be silent for minutes, and must be stoppable.
    wire.begin_turn(digest(effect.message_id, effect.id)[:24], effect.message_id)


def _content(part: str | attachments.Image) -> Json:
    if isinstance(part, attachments.Image):
        return {"type": "image", "mimeType": part.media_type, "data": part.data}
    # Agents run a leading / as a command, and the protocol has no way to say that it is none.
    is_like_a_command = part.lstrip().startswith("/")
    return {"type": "text", "text": attachments.WORD_JOINER * is_like_a_command + part}


def prove(wire: Wire) -> None:
    link, prompt = wire.link, wire.link.prompt
    if prompt and not prompt.proved:
        prompt.proved, link.mark = True, prompt.mark
        receipt = seen.Receipt(link.turn_id, opaque_id(link.turn_id))
        wire.observe(seen.StartAccepted(prompt.attempt_id, receipt))
        wire.observe(seen.Marked(wire.handle(), link.mark))


def on_reply(wire: Wire, call: Call, result: Json | None, error: Json) -> None:
    link = wire.link
    prove(wire)
    reason = (result or {}).get("stopReason")
    failure = None
    if result is None:
        code = optional((optional(error.get("data"), dict) or {}).get("errorName"), str)
        failure = TurnError(wire.reason(error.get("message")), code)
    elif isinstance(reason, str) and reason in _CUT_SHORT:
        failure = TurnError(_CUT_SHORT[reason], reason)
    _count(wire, optional((result or {}).get("usage"), dict) or {})
    link.prompt, link.stretch, link.drafts = None, None, {}
    wire.cancel_requests()
    wire.end_turn(failure, aborted=reason == "cancelled")


def _count(wire: Wire, given: Json) -> None:
    names = ("input", "cachedRead", "cachedWrite", "output", "thought", "total")
    fresh, cached, stored, written, thought, total = (count(given.get(f"{n}Tokens")) for n in names)
    used = usage(fresh + cached + stored, cached, written + thought, thought)
    if 0 < total < used.total_tokens:  # so its input and output already hold the other kinds
        used = usage(fresh, cached, written, thought)
    if used.total_tokens and wire.link.offer.counts_each_prompt:
        wire.observe(seen.UsageAdded(used, None))
    elif used.total_tokens:
        wire.observe(seen.UsageReported(used, 0, None))


def look_up(wire: Wire, effect: LookUp) -> None:
    """The history must end with the message, or else with the one before it, and not with both."""
    link, found = wire.link, {}
    texts = (attachments.as_text(b) for b in effect.blocks[-1] if not isinstance(b, ImageBlock))
    mark, heard = history.mark_of("".join(texts)), link.heard
    if heard is None or len(effect.message_ids) > 1:
        wire.observe(seen.LookedUp(effect.id, {}, complete=False))
        return
    has_it = history.ends_with(heard, mark)
    has_no_more = history.ends_with(heard, link.mark) if link.mark else not heard
    if has_it and not has_no_more:
        found[effect.message_ids[0]] = seen.Receipt(None, opaque_id(effect.message_ids[0]))
        link.mark = mark
        wire.observe(seen.Marked(wire.handle(), mark))
    wire.observe(seen.LookedUp(effect.id, found, complete=has_it != has_no_more))


def compact(wire: Wire) -> None:
    wire.link.compacting = True
    params = {"sessionId": wire.link.id, "prompt": [{"type": "text", "text": "/compact"}]}
    wire.call("session/prompt", params, Call("compact"))


def on_compact_reply(wire: Wire, call: Call, result: Json | None, error: Json) -> None:
    wire.link.compacting = False
    if result is not None and result.get("stopReason") == "end_turn":
        wire.observe(seen.Compacted())
    else:
        wire.observe(seen.CommandFailed(wire.reason(error.get("message") or result)))
