"""Codex's tool items, read as the journal's kinds of call."""

from __future__ import annotations

from moorage.actors.codecs import calls
from moorage.actors.codecs.wire import Json, integer, optional, required
from moorage.events.text.cutting import as_json

_OWN_TYPES = (
    "commandExecution",
    "fileChange",
    "mcpToolCall",
    "dynamicToolCall",
    "webSearch",
    "imageGeneration",
    "sleep",
)
_NOT_INPUT = ("type", "id", "status", "result", "startedAtMs", "completedAtMs")


def is_tool(item_type: str) -> bool:
    return item_type in _OWN_TYPES or item_type == "imageView" or item_type.endswith("ToolCall")


def read(item: Json, cwd: str) -> calls.Reading:
    match kind := item["type"]:
        case "commandExecution":
            return calls.command(required(item["command"], str), item.get("cwd"))
        case "fileChange":
            return calls.edit([_change(each) for each in item.get("changes") or ()], cwd)
        case "mcpToolCall" | "dynamicToolCall":
            owner = item.get("server") or item.get("namespace")
            return calls.mcp(owner, required(item["tool"], str), item.get("arguments"), kind)
        case "webSearch":
            return calls.web_search(item.get("query"), item.get("action"))
    name = optional(item.get("tool"), str) or kind
    given = {key: value for key, value in item.items() if key not in _NOT_INPUT}
    return calls.other(name, given, tool_type=kind if kind in _OWN_TYPES else "other")


def result(item: Json) -> calls.Result:
    failed = bool(
        item.get("status") in ("failed", "declined", "interrupted")
        or item.get("error")
        or item.get("failure")
        or item.get("success") is False
        or (optional(item.get("result"), dict) or {}).get("isError")
    )
    is_mcp = item["type"] in ("mcpToolCall", "dynamicToolCall")
    output = _result_text(item) if is_mcp else optional(item.get("aggregatedOutput"), str)
    if item["type"] == "imageGeneration":
        output = optional(item.get("result"), str) or None
    exit_code, took_ms = (integer(item.get(name)) for name in ("exitCode", "durationMs"))
    return calls.Result(failed, output, exit_code, took_ms)


def _change(change: Json) -> Json:
    kind = change.get("kind")
    detail = kind if isinstance(kind, dict) else {"type": kind}
    read = {"path": required(change["path"], str), "kind": detail.get("type")}
    moved = optional(detail.get("move_path"), str)
    return read | {"diff": change.get("diff")} | ({"movePath": moved} if moved else {})


def _result_text(item: Json) -> str | None:
    if error := optional(item.get("error"), dict):
        return str(error.get("message"))
    result = optional(item.get("result"), dict) or {}
    parts = result.get("content") or item.get("contentItems") or ()
    texts = [optional(part.get("text"), str) or f"[{part.get('type')}]" for part in parts]
    if not texts and result.get("structuredContent") is not None:
        return as_json(result["structuredContent"])
    return "\n".join(texts) if texts else None
