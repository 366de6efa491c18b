"""`session/update`: text, tool calls, and the figures and options that change."""

from __future__ import annotations

from moorage.actors.providers.acp import history, opening, prompts, tools
from moorage.actors.providers.acp.wire import Wire
from moorage.actors.providers.conversation import Tool
from moorage.actors.providers.wire import Json, count, opaque_id, required
from moorage.events import observations as seen
from moorage.events.shapes import ContextUse, Message, TextBlock, Usage

ENDED_CALLS_KEPT = 64

_NOTHING_TO_SHOW = ("current_mode_update", "session_info_update")


def on_update(wire: Wire, params: Json) -> None:
    link, update = wire.link, params["update"]
    kind = required(update["sessionUpdate"], str)
    if kind == "available_commands_update":  # which may come before its session has a name
        _on_commands(wire, update["availableCommands"])
    elif params.get("sessionId") != link.id or kind in _NOTHING_TO_SHOW:
        return
    elif kind == "config_option_update":
        opening.read_options(wire, update)
    elif link.opening:
        history.take(wire, update)
    elif link.compacting:  # its summary streams like an answer
        return
    elif kind == "usage_update":
        _on_usage(wire, update)
    else:
        prompts.prove(wire)
        _on_work(wire, kind, update)


def _on_commands(wire: Wire, commands: list[Json]) -> None:
    if any(each["name"] == "compact" for each in commands):
        wire.link.offer.compacts = True
        if wire.link.ready:
            wire.observe(seen.Declared(wire.capabilities()))


def _on_usage(wire: Wire, update: Json) -> None:
    if used := count(update.get("used")):
        size = count(update.get("size")) or None
        use = ContextUse(used, size, "reported" if size else "estimated")
        wire.observe(seen.UsageAdded(Usage(), use))


def _on_work(wire: Wire, kind: str, update: Json) -> None:
    if kind in ("agent_message_chunk", "agent_thought_chunk"):
        _on_text(wire, kind, update)
    elif kind in ("tool_call", "tool_call_update"):
        _on_tool(wire, update)
    elif kind == "plan":
        wire.note(wire.unmodelled(kind, update), opaque_id(kind, wire.link.id, wire.link.turn_id))
    elif kind != "user_message_chunk":
        wire.note(wire.unmodelled(kind, update))


def _on_text(wire: Wire, kind: str, update: Json) -> None:
    """Text has no end marker. Another kind, another id or a tool call ends it."""
    link, role, text = wire.link, history.ROLES[kind], tools.text_of(update["content"])
    if link.stretch is None or link.stretch[:2] != (kind, tools.message_id(update)):
        end_text(wire)
        link.records += 1
        item_id = opaque_id(link.run_id, link.records)
        link.stretch = (kind, tools.message_id(update), item_id)
    if link.turn_id:
        wire.grow_text(link.stretch[2], role, text)
    else:  # no reply will come to end a turn, so none is opened
        wire.observe(seen.MessageDone(link.stretch[2], None, Message(role, (TextBlock(text),))))
        link.stretch = None


def end_text(wire: Wire) -> None:
    if (stretch := wire.link.stretch) and stretch[2] in wire.link.texts:
        wire.finish_text(stretch[2])
    wire.link.stretch = None


def begin_tool(wire: Wire, call_id: str, draft: Json) -> Tool:
    if call_id not in wire.link.tools:
        end_text(wire)
    return wire.begin_tool(call_id, tools.read(draft, wire.link.cwd))


def _on_tool(wire: Wire, update: Json) -> None:
    link, call_id = wire.link, required(update["toolCallId"], str)
    if update["sessionUpdate"] == "tool_call_update" and call_id not in link.drafts:
        return  # about one that has ended
    link.ended_calls = [each for each in link.ended_calls if each != call_id]  # ids may come again
    draft = tools.merged(link.drafts, update)
    if draft.get("status", "pending") != "pending" or tools.has_input(draft):
        begin_tool(wire, call_id, draft)
    if tools.has_ended(draft):
        del link.drafts[call_id]
        link.ended_calls = [*link.ended_calls, call_id][-ENDED_CALLS_KEPT:]
        wire.cancel_requests(call_id)
        wire.finish_tool(call_id, tools.result(draft))
    elif draft.get("kind") == "execute" and update.get("content"):
        wire.show_output(call_id, tools.output_of(draft))
