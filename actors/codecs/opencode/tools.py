"""OpenCode's tools, read as the journal's kinds of call."""

from __future__ import annotations

import re
from collections.abc import Sequence

from moorage.actors.codecs import calls, patches
from moorage.actors.codecs.wire import Json, count, integer, optional, required

_CATEGORIES = {"read": "read", "question": "ask-user-question"}


def read(name: str, given: object, cwd: str, servers: Sequence[str] = ()) -> calls.Reading:
    """The model writes the input, so it may have any shape."""
    match required(name, str), given:
        case "bash", {"command": str(command), **more}:
            return calls.command(command, more.get("workdir") or cwd)
        case "write", {"filePath": str(path), "content": str(content)}:
            return calls.edit([calls.written(path, content)], cwd)
        case "edit", {"filePath": str(path), "oldString": str(old), "newString": str(new)}:
            return calls.edit([calls.replaced(path, old, new)], cwd)
        case "apply_patch", {"patchText": str(patch)}:
            return calls.edit(patches.changes(patch), cwd)
        case "websearch", {"query": query}:
            return calls.web_search(query)
    for server in servers:
        if name.startswith(prefix := re.sub(r"[^\w-]", "_", server) + "_"):
            return calls.mcp(server, name.removeprefix(prefix), given)
    return calls.other(name, given, _CATEGORIES.get(name, "generic"))


def result(state: Json) -> calls.Result:
    time, details = state.get("time") or {}, state.get("metadata") or {}
    took_ms = max(0, count(time.get("end")) - count(time.get("start"))) if time.get("end") else None
    if state["status"] != "completed":
        return calls.Result(True, optional(state.get("error"), str), None, took_ms)
    was_cut_off = "exit" in details and details["exit"] is None
    exit_code = integer(details.get("exit"))
    return calls.Result(was_cut_off, optional(state.get("output"), str), exit_code, took_ms)
