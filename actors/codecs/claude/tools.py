"""Claude Code's tools, read as the journal's kinds of call."""

from __future__ import annotations

import re

from moorage.actors.codecs import calls
from moorage.actors.codecs.wire import Json, optional, required

QUESTION, END_OF_PLAN = "AskUserQuestion", "ExitPlanMode"

_CATEGORIES = {"Read": "read", "ToolSearch": "tool-search", QUESTION: "ask-user-question"}
_EXIT_CODE = re.compile(r"Exit code (\d{1,9})\n?")


def read(name: str, given: object, cwd: str) -> calls.Reading:
    """The model writes the input, so it may have any shape."""
    match required(name, str), given:
        case "Bash", {"command": str(command)}:
            return calls.command(command, cwd)
        case "Write", {"file_path": str(path), "content": str(content)}:
            return calls.edit([calls.written(path, content)], cwd)
        case "Edit", {"file_path": str(path), "old_string": str(old), "new_string": str(new)}:
            return calls.edit([calls.replaced(path, old, new)], cwd)
        case "NotebookEdit", {"notebook_path": str(path), "new_source": str(new)}:
            return calls.edit([calls.replaced(path, "", new)], cwd)
        case "WebSearch", {"query": query}:
            return calls.web_search(query)
    if name.startswith("mcp__"):
        server, _, tool = name.removeprefix("mcp__").partition("__")
        return calls.mcp(server, tool, given)
    return calls.other(name, given, _CATEGORIES.get(name, "generic"))


def text_of(content: object) -> str:
    if isinstance(content, str):
        return content
    parts = (each for each in optional(content, list) or () if isinstance(each, dict))
    return "\n".join(optional(part.get("text"), str) or f"[{part.get('type')}]" for part in parts)


def result(block: Json, details: object, category: str | None) -> calls.Result:
    text, failed = text_of(block.get("content")), bool(block.get("is_error"))
    if category != "command":
        return calls.Result(failed, text)
    if failed and (code := _EXIT_CODE.match(text)):
        return calls.Result(True, text[code.end() :], int(code[1]))
    ran = optional(details, dict) or {}
    if failed or "stdout" not in ran or ran.get("backgroundTaskId"):
        return calls.Result(failed, text)
    # For such as grep it puts a meaning in the place of a status of 1.
    code_of = 1 if ran.get("returnCodeInterpretation") else 0
    written = "\n".join(filter(None, (optional(ran.get(n), str) for n in ("stdout", "stderr"))))
    said = written if not written or text.startswith("<persisted-output>") else text
    return calls.Result(bool(ran.get("interrupted")), said, code_of)
