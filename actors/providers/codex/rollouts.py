"""Codex's own transcripts, in both history modes."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator
from contextlib import nullcontext
from datetime import UTC, datetime
from itertools import takewhile
from pathlib import Path

import msgspec

from moorage.actors.providers import attachments, calls, transcripts
from moorage.actors.providers.codex import items, tools
from moorage.actors.providers.rows import Notes, rows
from moorage.actors.providers.transcripts import IMAGE, Header, Place, Reader, typed_blocks
from moorage.actors.providers.wire import (
    MALFORMED,
    Json,
    count,
    joined_id,
    optional,
    reason,
    required,
    unmodelled,
)
from moorage.events.shapes import CodexHandle, PastItem, TextBlock, TurnError
from moorage.events.usage import usage

MAX_FORK_DEPTH = 32

_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_EXIT_CODE = re.compile(r"^(?:Process exited with code|Exit code:) (-?\d{1,9})$", re.MULTILINE)
_BOOKKEEPING = ("turn_context", "world_state", "token_usage_record", "compacted")


def recognise(path: Path) -> Header | None:
    thread_id = cwd = title = None
    is_rollout = False
    for _, row in rows(path, Notes(), transcripts.SNIFFED_LINES):
        payload = optional(row.get("payload"), dict) or {}
        is_rollout |= row.get("type") in ("session_meta", "event_msg", "response_item")
        own = payload.get("id" if row.get("type") == "session_meta" else "thread_id")
        thread_id = thread_id or optional(own, str)
        cwd = cwd or optional(payload.get("cwd"), str)
        if (title := _first_words(payload)) is not None:
            break
    thread_id = thread_id or next(iter(_UUID.findall(path.name)), None)
    return Header(CodexHandle(thread_id), cwd, title) if is_rollout and thread_id else None


def _first_words(payload: Json) -> str | None:
    if payload.get("type") == "user_message":
        return optional(payload.get("message"), str)
    item = optional(payload.get("item"), dict) or {}
    parts = optional(item.get("content"), list) if item.get("type") == "UserMessage" else None
    texts = (optional(part.get("text"), str) for part in parts or () if isinstance(part, dict))
    opening = attachments.LAUNCH_CONTEXT_OPENING
    return next((text for text in texts if text and not text.startswith(opening)), None)


def _files(home: Path, thread_id: str) -> Iterator[Path]:
    for folder in ("sessions", "archived_sessions"):
        found = (home / folder).rglob("rollout-*.jsonl")
        yield from (path for path in found if path.stem.endswith(thread_id))


def _base(path: Path, home: Path) -> tuple[Json, Path | None]:
    """What a fork says of the rollout that holds its earlier turns, and that file."""
    first = next((row for _, row in rows(path, Notes(), 1)), {})
    base = optional((optional(first.get("payload"), dict) or {}).get("history_base"), dict) or {}
    if not (parent := optional(base.get("thread_id"), str)):
        return {}, None
    beside = (each for each in path.parent.glob("*.jsonl") if each.stem.endswith(parent))
    return base, next(_files(home, parent), None) or next(beside, None)


def _history(path: Path, home: Path, notes: Notes, depth: int = 0) -> Iterator[tuple[int, Json]]:
    base, parent = _base(path, home)
    if parent and depth < MAX_FORK_DEPTH:
        end = count(base.get("end_ordinal_exclusive"))
        inherited = _history(parent, home, Notes(), depth + 1)
        yield from takewhile(lambda each: count(each[1].get("ordinal")) < end, inherited)
    elif base:
        notes.warn_of(1, f"names a fork of {base['thread_id']!r:.60}, whose rollout is missing")
    yield from rows(path, notes)


class _Rollout:
    def __init__(self, reader: Reader, cwd: str) -> None:
        self._reader = reader
        self._cwd = cwd
        self._has_items = False
        self._messages = self._others = 0

    def take(self, number: int, row: Json) -> None:
        reader, kind = self._reader, row.get("type")
        reader.at = transcripts.time_ms(row.get("timestamp")) or reader.at
        if kind == "session_meta":
            self._has_items = row["payload"].get("history_mode") == "paginated"
        elif kind == "event_msg":
            self._on_event(row["payload"], number)
        elif kind == "response_item":
            if not self._has_items:
                self._on_model_item(row["payload"], number)
        elif kind not in _BOOKKEEPING:
            reader.notes.skip_unknown(number, kind)

    def _enter(self, turn_id: str, started_at: int = 0) -> None:
        if self._reader.turn is None or self._reader.turn.turn_id != turn_id:
            self._reader.begin_turn(turn_id, started_at)
            self._messages = self._others = 0

    def _record_id(self, number: int) -> str:
        self._others += 1
        return f"{self._reader.turn.turn_id}-{self._others}" if self._reader.turn else str(number)

    def _message_id(self, number: int) -> str:
        reader = self._reader
        if reader.turn is None:
            return reader.legacy_id(number)
        self._messages += 1
        return joined_id("codex", reader.conversation, reader.turn.turn_id, str(self._messages - 1))

    def _on_event(self, event: Json, number: int) -> None:
        reader = self._reader
        match event["type"]:
            case "task_started" if turn_id := optional(event.get("turn_id"), str):
                self._enter(turn_id, _ms(event.get("started_at")))
            case "task_complete" | "turn_aborted":
                reader.at = _ms(event.get("completed_at")) or reader.at
                failure = optional(event.get("error"), dict)
                error = failure and TurnError(reason(reader.redactor, failure.get("message")))
                reader.conclude(error=error or None, stopped=event["type"] == "turn_aborted")
                reader.end_turn()
            case "item_completed":
                self._has_items = self._has_items or event["item"]["type"] == "UserMessage"
                if reader.turn is None and event["item"]["type"] == "UserMessage":
                    self._enter(required(event["turn_id"], str))
                self._on_item(event["item"], number)
            case "user_message":
                images = [IMAGE for _ in event.get("images") or event.get("local_images") or ()]
                said = _without_context(required(event["message"], str))
                reader.user(self._message_id(number), [TextBlock(said), *images])
            case "agent_message":
                text = required(event["message"], str)
                reader.say(self._message_id(number), "assistant", text, items.phase(event))
            case "agent_reasoning":
                text = required(event["text"], str)
                reader.say(reader.legacy_id(self._record_id(number)), "reasoning", text)
            case "patch_apply_end":
                self._on_item(event | {"type": "FileChange", "id": event["call_id"]}, number)
            case "context_compacted":
                self._on_item({"type": "ContextCompaction"}, number)
            case "token_count" if total := (event.get("info") or {}).get("total_token_usage"):
                kinds = ("input", "cached_input", "output", "reasoning_output")
                reader.usage = usage(*(count(total.get(f"{kind}_tokens")) for kind in kinds))

    def _on_item(self, item: Json, number: int) -> None:
        reader, kind = self._reader, required(item["type"], str)
        listed = _as_listed(item)
        if kind == "UserMessage":
            blocks = typed_blocks(item["content"])
            reader.user(self._message_id(number), blocks)
        elif kind == "AgentMessage":
            text = "".join(part["text"] for part in item["content"])
            reader.say(self._message_id(number), "assistant", text, items.phase(item))
        elif kind == "Reasoning":
            text = "\n\n".join(item.get("summary_text") or ())
            reader.say(reader.legacy_id(self._record_id(number)), "reasoning", text)
        elif kind == "ContextCompaction":
            reader.compacted(self._record_id(number), manual=self._messages == 0)
        elif tools.is_tool(listed["type"]):
            call_id, result = required(item["id"], str), tools.result(listed)
            reader.begin_tool(call_id, tools.read(listed, self._cwd), self._record_id(number))
            reader.finish_tool(call_id, result)
        else:
            status = unmodelled(reader.redactor, "codex", kind, item)
            reader.add(reader.legacy_id(self._record_id(number)), status)

    def _on_model_item(self, item: Json, number: int) -> None:
        """A legacy rollout has its commands only as the model saw them."""
        if item["type"] == "function_call":
            name, given = required(item["name"], str), msgspec.json.decode(item["arguments"])
            command = given.get("cmd") or given.get("command") if isinstance(given, dict) else None
            reading = calls.other(name, given)
            if command and name in ("exec_command", "shell", "shell_command"):
                reading = calls.command(_joined(command), given.get("workdir") or self._cwd)
            self._reader.begin_tool(
                required(item["call_id"], str), reading, self._record_id(number)
            )
        elif item["type"] == "function_call_output":
            said = optional(item["output"], str) or ""
            preamble, has_preamble, output = said.partition("\nOutput:\n")
            code = _EXIT_CODE.search(preamble)
            result = calls.Result(False, output if has_preamble else said, code and int(code[1]))
            self._reader.finish_tool(item["call_id"], result)


def _ms(seconds: object) -> int:
    return transcripts.time_ms(count(seconds) * 1000)


def _without_context(text: str) -> str:
    if text.startswith(attachments.LAUNCH_CONTEXT_OPENING):
        return text.partition("</launch_context>")[2].lstrip("\n")
    return text


def _joined(command: object) -> str:
    return command if isinstance(command, str) else shlex.join(required(command, list))


def _as_listed(item: Json) -> Json:
    """A rollout's item in the shape that the protocol gives it."""
    listed = {re.sub(r"_(\w)", lambda m: m[1].upper(), key): each for key, each in item.items()}
    listed["type"] = item["type"][:1].lower() + item["type"][1:]
    if listed["type"] == "commandExecution":
        cwd = str(item.get("cwd") or "").removeprefix("file://")
        listed |= {"command": _joined(item["command"]), "cwd": cwd or None}
    elif listed["type"] == "fileChange":
        listed["changes"] = [
            {"path": path, "kind": each, "diff": each.get("unified_diff") or each.get("content")}
            for path, each in (item.get("changes") or {}).items()
        ]
    return listed


def read(path: Path, reader: Reader, place: Place) -> Iterator[PastItem]:
    rollout = _Rollout(reader, place.cwd)
    for number, row in _history(path, place.home, reader.notes):
        try:
            rollout.take(number, row)
        except MALFORMED:
            reader.notes.skip_malformed(number)
        yield from reader.taken()


def install(path: Path, thread_id: str, place: Place, notes: Notes, depth: int = 0) -> None:
    if not _UUID.fullmatch(thread_id):
        notes.warn(f"Codex cannot go on with it: {thread_id!r:.60} is not an id of Codex's.")
        return
    base, parent = _base(path, place.home)
    if parent and depth < MAX_FORK_DEPTH:
        install(parent, base["thread_id"], place, notes, depth + 1)
    own, first = next(_files(place.home, thread_id), None), next(rows(path, Notes()), (0, {}))[1]
    if own is None and first.get("type") != "session_meta":
        notes.warn("Codex cannot go on with it, since its first line is lost.")
        return
    began = datetime.fromtimestamp(transcripts.time_ms(first.get("timestamp")) / 1000, UTC)
    name = f"sessions/{began:%Y/%m/%d}/rollout-{began:%Y-%m-%dT%H-%M-%S}-{thread_id}.jsonl"
    readable = (row for _, row in rows(path, Notes()))
    transcripts.install_rows(readable, path, own, place.home / name, notes)


TRANSCRIPTS = transcripts.Transcripts(
    recognise=recognise,
    read=read,
    own_file=lambda thread_id, place: nullcontext(next(_files(place.home, thread_id), None)),
    install=install,
    listed=lambda home: transcripts.listed_files((home / "sessions").rglob("rollout-*.jsonl")),
    resume_arguments=lambda thread_id: ("resume", thread_id),
)
