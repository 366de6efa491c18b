"""Codex's tool items as the journal's tool calls: redacted first, then cut to size."""

from __future__ import annotations

import posixpath

import msgspec

from moorage.actors.providers.codex.wire import Json, Wire, optional, required
from moorage.events.bounds import as_json, bounded, bounded_input, clip, one_line
from moorage.events.shapes import ToolCall, ToolSummary

SUMMARY_CHARS = 200
PARAMS_CHARS = 4096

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


class _Reading(msgspec.Struct):
    name: str
    category: str
    label: str
    input: object
    body: str | None = None  # by default, the input
    output: str | None = None
    paths: tuple[str, ...] | None = None


def is_tool(item_type: str) -> bool:
    return item_type in _OWN_TYPES or item_type == "imageView" or item_type.endswith("ToolCall")


def tool_call(wire: Wire, item: Json, *, finished: bool) -> tuple[ToolCall, str]:
    """The call, and its unclipped gist for an approval that brings none."""
    reading, redactor = _read(item, wire.link.cwd or "/"), wire.redactor
    given = redactor.value(reading.input)
    gist = as_json(given) if reading.body is None else redactor.action(reading.body)
    summary = ToolSummary(
        label=redactor.text(reading.label),
        body=clip(one_line(gist), SUMMARY_CHARS),
        params=clip(as_json(given), PARAMS_CHARS),
        paths=reading.paths and tuple(map(redactor.action, reading.paths)),
    )
    call = ToolCall(
        name=redactor.text(reading.name),
        call_id=item["id"],
        tool_type=item["type"] if item["type"] in _OWN_TYPES else "other",
        category=reading.category,
        summary=summary,
        input=bounded_input(given),
        state=("failed" if _failed(item) else "completed") if finished else "running",
        output=None if reading.output is None else bounded(redactor.text(reading.output)),
        exit_code=optional(item.get("exitCode"), int),
        duration_ms=optional(item.get("durationMs"), int),
    )
    return call, gist


def _failed(item: Json) -> bool:
    result = optional(item.get("result"), dict) or {}
    return bool(
        item.get("status") in ("failed", "declined", "interrupted")
        or item.get("exitCode")
        or item.get("error")
        or item.get("failure")
        or item.get("success") is False
        or result.get("isError")
    )


def _read(item: Json, cwd: str) -> _Reading:
    match item["type"]:
        case "commandExecution":
            command = required(item["command"], str)
            given = {"command": command, "cwd": item.get("cwd")}
            output = optional(item.get("aggregatedOutput"), str)
            return _Reading("shell", "command", "Bash", given, command, output)
        case "fileChange":
            changes = [_change(each) for each in item.get("changes") or ()]
            named = [c[key] for c in changes for key in ("path", "movePath") if key in c]
            paths = tuple(posixpath.normpath(posixpath.join(cwd, path)) for path in named)
            body = ", ".join(named) or "file changes"
            return _Reading("apply_patch", "edit", "Edit", {"changes": changes}, body, paths=paths)
        case "mcpToolCall" | "dynamicToolCall":
            tool, owner = required(item["tool"], str), item.get("server") or item.get("namespace")
            name = f"{owner}/{tool}" if owner else tool
            return _Reading(name, "mcp", tool, item.get("arguments"), output=_result_text(item))
        case "webSearch":
            given = {"query": item.get("query"), "action": item.get("action")}
            query = optional(item.get("query"), str) or ""
            return _Reading("web_search", "generic", "WebSearch", given, query)
    name = optional(item.get("tool"), str) or item["type"]
    given = {key: value for key, value in item.items() if key not in _NOT_INPUT}
    main = (optional(item.get(key), str) for key in ("path", "prompt", "revisedPrompt", "query"))
    return _Reading(name, "generic", name, given, next(filter(None, main), None))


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
