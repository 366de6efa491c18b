"""`session/update`: text, tool calls, and the figures and options that change."""

from __future__ import annotations

from moorage.actors.codecs import charges, commands, todos
from moorage.actors.codecs.acp import (
    dialects,
    handshake,
    history,
    modes,
    prompts,
    reasons,
    spending,
    subagents,
    texts,
    tokens,
    tools,
    unreported,
)
from moorage.actors.codecs.acp.wire import Wire
from moorage.actors.codecs.conversation import Tool
from moorage.actors.codecs.wire import Json, optional, required
from moorage.events.model import observations as seen

_CHUNKS = ("agent_message_chunk", "agent_thought_chunk")
_CALLS = ("tool_call", "tool_call_update")
_GEMINIS_MODE = "[MODE_UPDATE] "


def on_update(wire: Wire, params: Json) -> None:
    link, update, session = wire.link, params["update"], params.get("sessionId")
    kind = required(update["sessionUpdate"], str)
    if session in link.sub_agents:
        _on_sub_agents(wire, session, kind, update)
    elif kind == "available_commands_update":  # which may come before its session has a name
        _on_commands(wire, update["availableCommands"])
    elif session != link.id:
        return
    elif mode := _mode_in(wire, kind, update):
        modes.on_changed(wire, mode)
    elif kind == "config_option_update":
        handshake.read_options(wire, update)
    elif link.opening:
        history.take(wire, update)
    elif kind == "session_info_update":
        reasons.on_session_info(wire, update)
    elif kind == "notice":
        reasons.on_notice(wire, update)
    elif link.compacting:
        if kind in _CHUNKS:  # which may be an error
            texts.on_chunk(wire, kind, update)
        elif kind == "usage_update":
            spending.on_reading(wire, update)
    elif kind == "usage_update":
        _begin_waiting_calls(wire)
        spending.on_reading(wire, update)
        tokens.on_context_read(wire, update)
    else:
        prompts.prove(wire)
        if wire.dialect is dialects.GEMINI:  # which waits for its servers before it does anything
            prompts.miss_tools(wire)
        _on_work(wire, kind, update)


def _mode_in(wire: Wire, kind: str, update: Json) -> str | None:
    if kind == "current_mode_update":
        return required(update["currentModeId"], str)
    link = wire.link
    if wire.dialect is not dialects.GEMINI or kind != texts.ANSWER or link.mode is None:
        return None
    # Gemini CLI says it in words. Its model could say the same, but not during a call.
    text = tools.text_of(update["content"])
    is_its_own = link.drafts or any(call.kind.endswith("mode") for call in link.calls.values())
    mode = text.removeprefix(_GEMINIS_MODE)
    return mode if is_its_own and mode != text and mode in link.mode.labels else None


def _on_commands(wire: Wire, listed: list[Json]) -> None:
    hinted = ((each, (each.get("input") or {}).get("hint")) for each in listed)
    commands.offer(
        wire, (commands.read(wire, e["name"], e.get("description"), h) for e, h in hinted)
    )
    if any(each["name"] == "compact" for each in listed):
        wire.link.offer.compacts = True
        if wire.link.ready:
            wire.observe(seen.Declared(wire.capabilities()))


def _on_sub_agents(wire: Wire, session: str, kind: str, update: Json) -> None:
    if kind in _CALLS:
        _on_tool(wire, update | {"foreign": session})
    elif kind == "subagent_update":
        subagents.on_update(wire, update)
    elif kind == "usage_update":
        tokens.on_sub_agent_read(wire, session, update)
    elif kind == "config_option_update":
        for option in (o for o in update["configOptions"] if o.get("category") == "model"):
            wire.link.sub_agents[session].model = charges.name(wire, option.get("currentValue"))


def _on_work(wire: Wire, kind: str, update: Json) -> None:
    if kind in _CHUNKS:
        texts.on_chunk(wire, kind, update)
        if counted := optional(tools.meta_of(update).get("usage"), dict):
            tokens.on_request_counted(wire, counted)
    elif kind in _CALLS:
        texts.release(wire)
        _on_tool(wire, update)
    elif kind == "subagent_update":
        subagents.on_update(wire, update)
    elif kind == "plan":
        todos.listed(wire, update["entries"])
    elif kind not in ("user_message_chunk", "session_message"):
        wire.note(wire.unmodelled(kind, update))


def begin_tool(wire: Wire, call_id: str, draft: Json) -> Tool:
    link, reading, foreign = wire.link, tools.read(wire, draft), bool(draft.get("foreign"))
    if call_id not in link.tools and not foreign:
        texts.end(wire)
    if link.prompt:
        link.prompt.worked = True
    return wire.begin_tool(call_id, reading, foreign=foreign)


def _begin_waiting_calls(wire: Wire) -> None:
    """claude-agent-acp never says that a call runs. Its input is whole once the model moves on."""
    for call_id, draft in wire.link.drafts.items() if wire.dialect is dialects.CLAUDE else ():
        if call_id not in wire.link.tools:
            begin_tool(wire, call_id, draft)


def _is_whole(wire: Wire, draft: Json) -> bool:
    if draft.get("status", "pending") != "pending":
        return True
    if wire.dialect is dialects.CLAUDE:
        return bool(draft.get("foreign"))  # a sub-agent's calls are not streamed
    return tools.has_input(draft) and (draft.get("kind") != "edit" or "diffs" in draft)


def _on_tool(wire: Wire, update: Json) -> None:
    link, call_id = wire.link, required(update["toolCallId"], str)
    unreported.on_reported(wire, call_id)
    if call_id not in link.drafts:
        # Of a call that it refuses outright, Gemini CLI tells only the end.
        is_only_an_end = (
            tools.has_ended(update) and call_id not in link.ended_calls + link.left_open
        )
        if update["sessionUpdate"] == "tool_call_update" and not is_only_an_end:
            return  # about one that has ended
        if "foreign" not in update:
            _begin_waiting_calls(wire)
    link.ended_calls = [each for each in link.ended_calls if each != call_id]  # ids may come again
    draft = tools.merged(wire, update)
    if tools.has_ended(draft):
        begin_tool(wire, call_id, draft)
        wire.revise_tool(call_id, tools.read(wire, draft))
        wire.forget_call(call_id)
        wire.cancel_requests(call_id)
        wire.finish_tool(call_id, tools.result(draft, stopping=link.stopping))
        if not draft.get("foreign"):
            tokens.on_call_ended(wire)
        return
    if call_id not in link.tools and _is_whole(wire, draft):
        begin_tool(wire, call_id, draft)
    if draft.get("kind") == "execute" and not draft.get("leftOut"):
        wire.show_output(call_id, tools.output_of(draft))
