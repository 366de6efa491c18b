"""The parts of OpenCode's messages. Each update is a whole snapshot, and may be repeated."""

from __future__ import annotations

from moorage.actors.codecs import calls, todos
from moorage.actors.codecs.opencode import delivery, requests, tools
from moorage.actors.codecs.opencode.wire import Wire
from moorage.actors.codecs.wire import Json, optional, required
from moorage.events.model.items import Role

ROLES: dict[str, Role] = {"text": "assistant", "reasoning": "reasoning"}
NOTHING_TO_SHOW = ("step-start", "step-finish", "snapshot", "patch", "retry")
FINISHED_PARTS_KEPT = 32


def on_part(wire: Wire, event: Json) -> None:
    link, part = wire.link, event["part"]
    delivery.on_echo(wire, part)
    reply, kind = link.replies.get(part["messageID"]), part["type"]
    if kind == "tool":
        _on_tool(wire, part, foreign=reply.foreign if reply else None)
    elif reply is None or reply.foreign or reply.is_summary or link.turn_id is None:
        return
    elif kind in ROLES:
        item_id = wire.item_id(part["id"])
        if not (part.get("time") or {}).get("end"):
            wire.open_text(item_id, ROLES[kind])
        elif item_id in link.texts:
            wire.finish_text(item_id, required(part["text"], str))
    elif kind not in NOTHING_TO_SHOW:
        wire.note(wire.unmodelled(kind, part), wire.item_id(part["id"]))


def on_delta(wire: Wire, event: Json) -> None:
    item_id = wire.item_id(event["partID"])
    if (text := wire.link.texts.get(item_id)) and event.get("field", "text") == "text":
        wire.grow_text(item_id, text.role, required(event["delta"], str))


def _on_tool(wire: Wire, part: Json, *, foreign: bool | None) -> None:
    """`foreign` is None if its message is complete: old calls are touched again when pruned."""
    call_id, state = required(part["callID"], str), part["state"]
    if state["status"] == "pending":  # its input is not known yet
        return
    if foreign is not None and part["id"] not in wire.link.finished_parts:
        reading = tools.read(part["tool"], state.get("input"), wire.link.cwd, wire.link.servers)
        wire.begin_tool(call_id, reading, foreign=foreign)
        requests.on_call_known(wire, call_id)
    tool = wire.link.tools.get(call_id)
    if (part["tool"], state["status"]) == ("todowrite", "completed") and tool and not tool.foreign:
        todos.listed(wire, state["input"].get("todos"))
    if state["status"] != "running":
        wire.link.finished_parts = [*wire.link.finished_parts, part["id"]][-FINISHED_PARTS_KEPT:]
        path = (state.get("metadata") or {}).get("outputPath") if part["tool"] == "bash" else None
        path = path if call_id in wire.link.tools else None
        wire.finish_tool(
            call_id, calls.with_saved(tools.result(state), wire.around.saved_output, path)
        )
    elif so_far := optional((state.get("metadata") or {}).get("output"), str):
        wire.show_output(call_id, so_far)
