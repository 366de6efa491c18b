"""An ACP agent's tool calls, read as the journal's kinds of call. Updates bring them in parts."""

from __future__ import annotations

import shlex

from moorage.actors.providers import calls
from moorage.actors.providers.wire import Json, keep_newest, optional, required
from moorage.events.tools import NAMESPACE

MAX_DRAFTS = 256


def message_id(update: Json) -> str | None:
    return optional(update.get("messageId"), str)


def text_of(content: Json) -> str:
    return required(content["text"], str) if content["type"] == "text" else f"[{content['type']}]"


def merged(drafts: dict[str, Json], update: Json) -> Json:
    draft = drafts.setdefault(required(update["toolCallId"], str), {})
    keep_newest(drafts, MAX_DRAFTS)
    draft |= {name: value for name, value in update.items() if value is not None}
    draft.setdefault("firstTitle", draft.get("title"))
    return draft


def has_input(draft: Json) -> bool:
    return bool(set(optional(draft.get("rawInput"), dict) or ()) - {"cwd"})


def has_ended(draft: Json) -> bool:
    return draft.get("status") in ("completed", "failed")


def read(draft: Json, cwd: str) -> calls.Reading:
    given, kind = optional(draft.get("rawInput"), dict) or {}, draft.get("kind")
    title = optional(draft.get("title"), str) or ""
    if kind == "execute":
        command = given.get("command") or title
        text = shlex.join(command) if isinstance(command, list) else str(command)
        return calls.command(text, given.get("cwd") or cwd)
    if kind in ("edit", "delete", "move") and (changes := _changes(draft, given)):
        return calls.edit(changes, cwd)
    # A title is for people. One of a single word is the tool's name.
    first = optional(draft.get("firstTitle"), str) or ""
    name = first if first.replace("-", "_").isidentifier() else optional(kind, str) or "tool"
    if name.startswith(prefix := f"{NAMESPACE}_"):
        return calls.mcp(NAMESPACE, name.removeprefix(prefix), given)
    reading = calls.other(name, given or {"title": title}, "read" if kind == "read" else "generic")
    reading.body = reading.body or (title if title != name else None)
    return reading


def _changes(draft: Json, given: Json) -> list[Json]:
    diffs = [each for each in draft.get("content") or () if each["type"] == "diff"]
    if diffs:
        return [_change(each["path"], each.get("oldText"), each["newText"]) for each in diffs]
    old = optional(given.get("oldString"), str)
    new = optional(given.get("newString", given.get("content")), str) or ""
    kind = "delete" if draft.get("kind") == "delete" else "update"
    return [
        _change(path, old, new) if new else {"path": path, "kind": kind, "diff": ""}
        for path in (required(each["path"], str) for each in draft.get("locations") or ())
    ]


def _change(path: str, old: str | None, new: str) -> Json:
    return calls.replaced(path, old, new) if old else calls.written(path, required(new, str))


def output_of(draft: Json) -> str:
    parts = (each for each in draft.get("content") or () if each["type"] == "content")
    return "\n".join(text_of(each["content"]) for each in parts)


def result(draft: Json) -> calls.Result:
    raw = optional(draft.get("rawOutput"), dict) or {}
    details = optional(raw.get("metadata"), dict) or {}
    codes = (details.get("exit"), raw.get("exit_code"), raw.get("exitCode"))
    exit_code = next((each for each in codes if isinstance(each, int)), None)
    output = output_of(draft) or optional(draft.get("rawOutput"), str)
    was_cut_off = "exit" in details and exit_code is None
    return calls.Result(draft.get("status") != "completed" or was_cut_off, output, exit_code)
