"""Any agent's tool calls as the journal's: redacted first, then cut to size."""

from __future__ import annotations

import difflib
import posixpath
from collections.abc import Callable, Sequence

import msgspec
from msgspec.structs import replace

from moorage.actors.codecs.wire import Json, optional
from moorage.events.model.items import ToolCall, ToolSummary
from moorage.events.task_tools.tools import NAMESPACE
from moorage.events.text.cutting import as_json, bounded_input, bounded_output, clip, one_line
from moorage.events.text.redaction import Redactor

SUMMARY_CHARS = 200
PARAMS_CHARS = 4096
MAX_DIFFED_LINES = 2000  # comparing takes up to quadratic time

_FAILED_CHECK = '"check":{"passed":false'
_MAIN_ARGUMENTS = (
    *("path", "file_path", "filePath", "pattern", "url", "query"),
    *("prompt", "revisedPrompt", "skill", "name", "description"),
)


class Reading(msgspec.Struct):
    tool_type: str
    name: str
    category: str
    label: str
    input: object
    body: str | None = None  # by default, the input
    paths: tuple[str, ...] | None = None


class Result(msgspec.Struct):
    failed: bool
    output: str | None = None
    exit_code: int | None = None
    duration_ms: int | None = None


def with_saved(result: Result, read: Callable[[str], str | None], path: object) -> Result:
    """An agent shows its model a part of a long output, and may name a file that has all of it."""
    whole = read(path) if isinstance(path, str) else None
    return replace(result, output=whole) if whole else result


def command(text: str, cwd: object) -> Reading:
    given = {"command": text, "cwd": cwd}
    return Reading("commandExecution", "shell", "command", "Bash", given, text)


def edit(changes: Sequence[Json], cwd: str) -> Reading:
    """Each change is `{path, kind, diff}`. A file that is added comes as its content."""
    named = [change[key] for change in changes for key in ("path", "movePath") if key in change]
    paths = tuple(posixpath.normpath(posixpath.join(cwd, path)) for path in named)
    body, given = ", ".join(named) or "file changes", {"changes": list(changes)}
    return Reading("fileChange", "apply_patch", "edit", "Edit", given, body, paths)


def written(path: str, content: str) -> Json:
    return {"path": path, "kind": "add", "diff": content}


def replaced(path: str, old: str, new: str) -> Json:
    # The texts may be any part of the file, so their line numbers would mislead.
    lines = ("@@" if line.startswith("@@") else line for line in lines_of(difference(old, new)))
    return {"path": path, "kind": "update", "diff": "\n".join(lines)}


def lines_of(text: str) -> list[str]:
    """Unlike `splitlines`, it leaves a carriage return in its line, where a change of it shows."""
    return text.removesuffix("\n").split("\n") if text else []


def difference(old: str, new: str) -> str:
    before, after = lines_of(old), lines_of(new)
    if len(before) + len(after) > MAX_DIFFED_LINES:
        return "\n".join([*(f"-{line}" for line in before), *(f"+{line}" for line in after)])
    return "\n".join(list(difflib.unified_diff(before, after, lineterm=""))[2:])


def mcp(owner: str | None, tool: str, arguments: object, tool_type: str = "mcpToolCall") -> Reading:
    tool_type = "dynamicToolCall" if owner == NAMESPACE else tool_type  # however it is served
    return Reading(tool_type, f"{owner}/{tool}" if owner else tool, "mcp", tool, arguments)


def web_search(query: object, action: object = None) -> Reading:
    given, body = {"query": query, "action": action}, optional(query, str) or ""
    return Reading("webSearch", "web_search", "generic", "WebSearch", given, body)


def other(name: str, given: object, category: str = "generic", tool_type: str = "other") -> Reading:
    arguments = optional(given, dict) or {}
    main = (optional(arguments.get(key), str) for key in _MAIN_ARGUMENTS)
    return Reading(tool_type, name, category, name, given, next(filter(None, main), None))


def gist(redactor: Redactor, reading: Reading) -> str:
    """Unclipped, as an approval shows it."""
    if reading.body is None:
        return as_json(redactor.value(reading.input))
    return redactor.action(reading.body)


def begun(redactor: Redactor, call_id: str, reading: Reading) -> ToolCall:
    given = redactor.value(reading.input)
    summary = ToolSummary(
        label=redactor.text(reading.label),
        body=clip(one_line(gist(redactor, reading)), SUMMARY_CHARS),
        params=clip(as_json(given), PARAMS_CHARS),
        paths=reading.paths and tuple(map(redactor.action, reading.paths)),
    )
    return ToolCall(
        name=redactor.text(reading.name),
        call_id=call_id,
        tool_type=reading.tool_type,
        category=reading.category,
        summary=summary,
        input=bounded_input(given),
        state="running",
    )


def ended(redactor: Redactor, call: ToolCall, result: Result) -> ToolCall:
    said = None if result.output is None else redactor.text(result.output)
    # The agent is told of a failed check in a result, and not as an error.
    is_refused = call.name == f"{NAMESPACE}/update_goal" and _FAILED_CHECK in (said or "")
    return replace(
        call,
        state="failed" if result.failed or result.exit_code or is_refused else "completed",
        output=None if said is None else bounded_output(said, whole=True),
        exit_code=result.exit_code,
        duration_ms=result.duration_ms,
    )
