"""A turn is one `session/prompt`, which is answered only at its end."""

from __future__ import annotations

from msgspec.structs import replace

from moorage.actors.codecs import attachments
from moorage.actors.codecs.acp import dialects, handshake, history, reasons, spending, texts, tokens
from moorage.actors.codecs.acp.wire import Call, Prompt, Wire
from moorage.actors.codecs.wire import Json, digest, opaque_id
from moorage.events.decider.delivery.types import CONTINUATION_ID
from moorage.events.model import observations as seen
from moorage.events.model.effects import Deliver, LookUp
from moorage.events.model.items import ImageBlock
from moorage.events.task_tools.tools import NAMESPACE
from moorage.events.text.wording import FROM_HOST

# Qwen Code has a tool of the short name itself, and gives the model the host's only on demand.
QWENS_GOAL_TOOL = (
    f"{FROM_HOST} Below, update_goal means the tool mcp__{NAMESPACE}__update_goal and no other. "
    "If it is not among your tools, load it with tool_search."
)
_TRUST_ADVICE = (
    "It starts no MCP server in a folder that it does not trust. Trust this one in Gemini CLI, or "
    "set GEMINI_CLI_TRUST_WORKSPACE=true in the agent's `env`. That counts from its next start."
)
_SERVER_ADVICE = f"See whether its settings block MCP servers, or name another one {NAMESPACE!r}."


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
        wire.observe(seen.AttemptRefused(effect.id, "rejected", wire.error_text(error)))
        return
    handshake.read_options(wire, result)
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
    if wire.dialect is dialects.QWEN and effect.message_id.startswith(CONTINUATION_ID):
        parts.insert(0, QWENS_GOAL_TOOL)
    if effect.launch_context:
        parts.insert(0, attachments.launch_context(effect.launch_context))
    spending.name_model(wire)
    link.prompt, link.heard, link.corrections = Prompt(effect.id, mark), None, 0
    content = [_content(wire.dialect, part) for part in parts]
    if effect.command:  # codex-acp's skills are called by their names, which start with $
        line = effect.command.line
        content = [{"type": "text", "text": line[1:] if line.startswith("/$") else line}]
    wire.call("session/prompt", {"sessionId": link.id, "prompt": content}, Call("prompt"))
    # At once, and not on its proof: a model may be silent for minutes, and must be stoppable.
    wire.begin_turn(digest(effect.message_id, effect.id)[:24], effect.message_id)


def _content(dialect: dialects.Dialect, part: str | attachments.Image) -> Json:
    if isinstance(part, attachments.Image):
        return {"type": "image", "mimeType": part.media_type, "data": part.data}
    # Agents run a leading / as a command, and the protocol has no way to say that it is none.
    is_like_a_command = part.lstrip().startswith(dialect.command_marks)
    return {"type": "text", "text": attachments.WORD_JOINER * is_like_a_command + part}


def prove(wire: Wire) -> None:
    link, prompt = wire.link, wire.link.prompt
    if prompt and not prompt.proved:
        prompt.proved, link.mark = True, prompt.mark
        receipt = seen.Receipt(link.turn_id, opaque_id(link.turn_id))
        wire.observe(seen.StartAccepted(prompt.attempt_id, receipt))
        wire.keep_mark()


def miss_tools(wire: Wire) -> None:
    """Called once the agent should have started the host's tools. It says nothing if it has not."""
    if wire.link.bridge == "offered":
        wire.link.bridge = None
        advice = _TRUST_ADVICE if wire.dialect is dialects.GEMINI else _SERVER_ADVICE
        lack = "so it cannot end a goal or direct threads"
        wire.warn(f"{wire.link.agent} has not started Moorage's tools, {lack}. {advice}")


def on_reply(wire: Wire, call: Call, result: Json | None, error: Json) -> None:
    link = wire.link
    prove(wire)
    failure = reasons.of_reply(wire, result, error)
    was_cancelled = (result or {}).get("stopReason") == "cancelled"
    if result is not None:
        texts.release(wire)
    if not (failure or was_cancelled):
        miss_tools(wire)
    tokens.on_reply(wire, result)
    link.prompt, link.stretch = None, None
    link.left_open = [name for name, draft in link.drafts.items() if not draft.get("foreign")]
    link.drafts = {name: draft for name, draft in link.drafts.items() if draft.get("foreign")}
    wire.cancel_requests(spare_foreign=True)
    wire.end_turn(failure, aborted=was_cancelled)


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
        wire.keep_mark()
    wire.observe(seen.LookedUp(effect.id, found, complete=has_it != has_no_more))


def compact(wire: Wire) -> None:
    wire.link.compacting, wire.link.prompt = True, Prompt("", "", proved=True, worked=True)
    params = {"sessionId": wire.link.id, "prompt": [{"type": "text", "text": "/compact"}]}
    wire.call("session/prompt", params, Call("compact"))


def on_compact_reply(wire: Wire, call: Call, result: Json | None, error: Json) -> None:
    link = wire.link
    failure = reasons.of_reply(wire, result, error)
    link.compacting, link.prompt = False, None
    tokens.on_reply(wire, result)
    if failure or (result or {}).get("stopReason") != "end_turn":
        wire.observe(seen.CommandFailed(failure.message if failure else "It was cancelled."))
    else:
        wire.observe(seen.Compacted())
