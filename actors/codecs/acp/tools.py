"""An ACP agent's tool calls, read as the journal's kinds of call. Updates bring them in parts.

A draft is a call's fields so far. It also has some of ours, for what a later update would replace:
`diffs`, `explanation`, `mcp` (the server and the tool), `printed`, `exit` and `foreign`.
"""

from __future__ import annotations

import posixpath
import re
import shlex

from moorage.actors.codecs import calls, host_tools
from moorage.actors.codecs.acp import dialects
from moorage.actors.codecs.acp.wire import Wire
from moorage.actors.codecs.wire import Json, keep_newest, optional, required
from moorage.events.task_tools.tools import NAMESPACE

MAX_DRAFTS = 256
MAX_PRINTED_CHARS = 256 * 1024  # of output that comes in pieces: half its start, and half its end

_FIELDS = ("title", "name", "kind", "status", "locations", "rawInput", "rawOutput", "foreign")
_GEMINIS_FOLDER = re.compile(r"\[in (.+?)\](?: \(| \[background\]$|$)")


def message_id(update: Json) -> str | None:
    """Qwen Code has none, but names a turn that it takes by itself, which may overlap ours."""
    own_turn = optional(meta_of(update).get("backgroundTask"), dict) or {}
    return optional(update.get("messageId", own_turn.get("turnId")), str)


def meta_of(given: Json) -> Json:
    return optional(given.get("_meta"), dict) or {}


def is_foreign(update: Json) -> bool:
    """Of a sub-agent that speaks in its parent's session, as Qwen Code's do."""
    return "parentToolCallId" in meta_of(update)


def text_of(content: Json) -> str:
    return required(content["text"], str) if content["type"] == "text" else f"[{content['type']}]"


def words_in(content: list[Json]) -> str:
    return "\n".join(text_of(each["content"]) for each in content if each["type"] == "content")


def server_and_tool(dialect: dialects.Dialect, call: Json) -> list[str] | None:
    """Of an MCP call, by what the agent itself states. A model or a server can choose a title."""
    meta = meta_of(call)
    if named := (meta.get("gemini-cli") or {}).get("mcp"):
        return [required(named["server_name"], str), required(named["tool_name"], str)]
    if meta.get("is_mcp_tool_call") and (given := call.get("rawInput")):
        return [required(given["server"], str), required(given["tool"], str)]
    own = meta if dialect is dialects.QWEN else meta.get("claudeCode") or {}
    if not (name := optional(own.get("toolName"), str) or "").startswith("mcp__"):
        return None
    server, _, tool = name.removeprefix("mcp__").partition("__")
    return [(own.get("mcpServer") or {}).get("name") or server, tool]


def merged(wire: Wire, update: Json) -> Json:
    drafts, call_id, meta = wire.link.drafts, required(update["toolCallId"], str), meta_of(update)
    draft = drafts.setdefault(call_id, {})
    keep_newest(drafts, MAX_DRAFTS)
    draft |= {name: update[name] for name in _FIELDS if update.get(name) is not None}
    draft.setdefault("firstTitle", draft.get("title"))
    if wire.dialect is dialects.GEMINI and "__" in call_id:
        draft["name"] = call_id.partition("__")[0]
    elif wire.dialect is dialects.QWEN and "toolName" in meta:
        draft["name"] = meta["toolName"]
    if named := server_and_tool(wire.dialect, update):
        draft["mcp"] = named
    if is_foreign(update):
        draft["foreign"] = True
    if (content := update.get("content")) is not None:
        _take_content(wire.dialect, draft, content)
    if piece := meta.get("terminal_output") or meta.get("terminal_output_delta"):
        take_printed(draft, required(piece["data"], str))
    if ending := meta.get("terminal_exit"):
        draft["exit"] = ending.get("exit_code")
    return draft


def _take_content(dialect: dialects.Dialect, draft: Json, content: list[Json]) -> None:
    if diffs := [each for each in content if each["type"] == "diff"]:
        draft["diffs"] = diffs
    is_pending = draft.get("status", "pending") == "pending"
    if is_pending or (dialect is dialects.GEMINI and not has_ended(draft)):
        draft["explanation"] = words_in(content)
    else:
        draft["content"] = [each for each in content if each["type"] == "content"]


def take_printed(draft: Json, piece: str) -> None:
    text, half = draft.get("printed", "") + piece, MAX_PRINTED_CHARS // 2
    if len(text) > MAX_PRINTED_CHARS:
        draft["leftOut"] = draft.get("leftOut", 0) + len(text) - MAX_PRINTED_CHARS
        text = text[:half] + text[-half:]
    draft["printed"] = text


def has_input(draft: Json) -> bool:
    return bool(set(optional(draft.get("rawInput"), dict) or ()) - {"cwd"})


def has_ended(draft: Json) -> bool:
    return draft.get("status") in ("completed", "failed")


def is_vague(wire: Wire, draft: Json) -> bool:
    """Whether another call could look the same. Gemini CLI's title for a command is all of it."""
    is_command = wire.dialect is dialects.GEMINI and draft.get("kind") == "execute"
    return not ("rawInput" in draft or "diffs" in draft or is_command)


def read(wire: Wire, draft: Json) -> calls.Reading:
    given, kind, cwd = optional(draft.get("rawInput"), dict) or {}, draft.get("kind"), wire.link.cwd
    title, explanation = optional(draft.get("title"), str) or "", draft.get("explanation") or ""
    shown = {"title": title} | ({"explanation": explanation} if explanation else {})
    if named := draft.get("mcp"):
        arguments = given.get("arguments") if wire.dialect is dialects.CODEX else given
        return calls.mcp(named[0], named[1], arguments if "rawInput" in draft else shown)
    if kind == "execute" and (command := given.get("command") or title):
        text = shlex.join(command) if isinstance(command, list) else str(command)
        folder = _GEMINIS_FOLDER.match(explanation) if wire.dialect is dialects.GEMINI else None
        where = given.get("cwd") or given.get("directory") or (folder and folder[1]) or cwd
        return calls.command(text, posixpath.normpath(posixpath.join(cwd, where)))
    if kind in ("edit", "delete", "move") and (changes := _changes(draft, given)):
        return calls.edit(changes, cwd)
    # A title is for people. One of a single word is the tool's name.
    first = optional(draft.get("firstTitle"), str) or ""
    name = first if first.replace("-", "_").isidentifier() else optional(kind, str) or "tool"
    name = optional(draft.get("name"), str) or name
    server, _, tool = name.partition("_")
    if wire.dialect is dialects.OPENCODE and server == NAMESPACE and tool in host_tools.NAMES:
        return calls.mcp(NAMESPACE, tool, given)
    reading = calls.other(name, given or shown, "read" if kind == "read" else "generic")
    reading.body = reading.body or (title if title != name else None) or None
    return reading


def _changes(draft: Json, given: Json) -> list[Json]:
    # A draft from an earlier host has its diffs in its content.
    diffs = draft.get("diffs") or [c for c in draft.get("content") or () if c["type"] == "diff"]
    if diffs:
        return [_change(each["path"], each.get("oldText"), each["newText"]) for each in diffs]
    old = optional(given.get("oldString", given.get("old_string")), str)
    new = optional(given.get("newString", given.get("new_string", given.get("content"))), str) or ""
    kind = "delete" if draft.get("kind") == "delete" else "update"
    return [
        _change(path, old, new) if new else {"path": path, "kind": kind, "diff": ""}
        for path in (required(each["path"], str) for each in draft.get("locations") or ())
    ]


def _change(path: str, old: str | None, new: str) -> Json:
    return calls.replaced(path, old, new) if old else calls.written(path, required(new, str))


def output_of(draft: Json) -> str:
    printed, half = draft.get("printed", ""), MAX_PRINTED_CHARS // 2
    if left_out := draft.get("leftOut"):
        return f"{printed[:half]}\n[{left_out:,} characters are left out]\n{printed[half:]}"
    return printed or words_in(draft.get("content") or [])


def result(draft: Json, *, stopping: bool = False) -> calls.Result:
    raw = optional(draft.get("rawOutput"), dict) or {}
    details = optional(raw.get("metadata"), dict) or {}
    codes = (draft.get("exit"), details.get("exit"), raw.get("exit_code"), raw.get("exitCode"))
    exit_code = next((each for each in codes if isinstance(each, int)), None)
    output = output_of(draft) or optional(draft.get("rawOutput"), str)
    if raw.get("type") == "shell_result" and exit_code is not None:
        output = optional(raw.get("output"), str)  # Qwen Code's content wraps it in a report
    elif "mcp" in draft and not output:
        said = map(text_of, (raw.get("result") or {}).get("content") or ())
        output = "\n".join(said) or (raw.get("error") or {}).get("message")
    # OpenCode and Gemini CLI call a command that they have ended completed.
    is_stopped = stopping and draft.get("kind") == "execute"
    was_cut_off = ("exit" in details or is_stopped) and exit_code is None
    return calls.Result(draft.get("status") != "completed" or was_cut_off, output, exit_code)
