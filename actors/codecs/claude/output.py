"""What Claude Code says and does: streamed blocks, finished ones, and tool results."""

from __future__ import annotations

from moorage.actors.codecs import calls, todos
from moorage.actors.codecs.claude import spending, tools, turns
from moorage.actors.codecs.claude.wire import Wire
from moorage.actors.codecs.wire import Json, opaque_id, optional, required
from moorage.events.model.items import Role

ROLES: dict[str, Role] = {"text": "assistant", "thinking": "reasoning"}
SYNTHETIC_MODEL = "<synthetic>"


def block_uuid(own: str, index: int) -> str:
    """A frame has one block, unless the reply was not streamed."""
    return f"{own}-{index}" if index else own


def _is_subagents(frame: Json) -> bool:
    return bool(frame.get("parent_tool_use_id"))


def _enter_message(wire: Wire, api_message_id: object) -> None:
    """Text that is still open belongs to a request that failed and was made again."""
    link = wire.link
    if api_message_id != link.api_message_id:
        wire.abandon_texts()
        link.api_message_id, link.block_id = optional(api_message_id, str), None


def on_stream_event(wire: Wire, frame: Json) -> None:
    link, event = wire.link, frame["event"]
    if _is_subagents(frame):
        return
    match event["type"]:
        case "message_start":
            turns.notice_turn(wire, frame)
            _enter_message(wire, event["message"].get("id"))
            link.request_usage = dict(event["message"].get("usage") or {})
            link.request_model = optional(event["message"].get("model"), str)
        case "content_block_start":
            link.block_id = opaque_id(frame["uuid"])  # its uuid is known only at its end
        case "content_block_delta" if link.turn_id and link.block_id:
            kind = event["delta"]["type"].removesuffix("_delta")
            if kind in ROLES:
                wire.grow_text(link.block_id, ROLES[kind], required(event["delta"][kind], str))
        case "message_delta":
            final = event.get("usage") or {}
            link.request_usage |= {name: value for name, value in final.items() if value}
            turns.count_request(wire)


def on_assistant(wire: Wire, frame: Json) -> None:
    link, message, foreign = wire.link, frame["message"], _is_subagents(frame)
    is_made_up = message.get("model") == SYNTHETIC_MODEL and "local_command_source" not in frame
    if is_made_up or turns.runs_command(wire):
        link.error_code = None if foreign else optional(frame.get("error"), str)
        return  # the result repeats its words
    if foreign:
        spending.on_subagents_message(wire, message)
    else:
        turns.notice_turn(wire, frame)
        _enter_message(wire, message.get("id"))
        link.leaf = required(frame["uuid"], str)
    for index, block in enumerate(message["content"]):
        kind = block["type"]
        if kind == "tool_use":
            reading = tools.read(block["name"], block["input"], link.cwd)
            wire.begin_tool(required(block["id"], str), reading, foreign=foreign)
        elif foreign or kind == "redacted_thinking":
            continue
        elif kind in ROLES:
            item_id = wire.item_id(block_uuid(frame["uuid"], index))
            wire.finish_text(item_id, required(block[kind], str), ROLES[kind], link.block_id)
            link.block_id = None
        else:
            wire.note(wire.unmodelled(kind, block))


def on_tool_results(wire: Wire, frame: Json) -> None:
    content = frame["message"]["content"]
    for block in content if isinstance(content, list) else ():
        if block["type"] == "tool_result" and (tool := wire.link.tools.get(block["tool_use_id"])):
            details = frame.get("tool_use_result")
            result = tools.result(block, details, tool.call.category)
            if tool.call.category == "command" and isinstance(details, dict):
                path = details.get("persistedOutputPath")
                result = calls.with_saved(result, wire.around.saved_output, path)
            wire.finish_tool(block["tool_use_id"], result)
            if not (result.failed or tool.foreign) and isinstance(tool.call.input, dict):
                _note_todos(wire, tool.call.name, tool.call.input, optional(details, dict) or {})


def _note_todos(wire: Wire, name: str, given: Json, details: Json) -> None:
    if name == "TodoWrite":
        todos.listed(wire, given.get("todos"))
    elif name == "TaskCreate" and (made := optional(details.get("task"), dict)):
        todos.changed(wire, made.get("id"), given)
    elif name == "TaskUpdate" and details.get("success", True):
        todos.changed(wire, given.get("taskId"), given)
