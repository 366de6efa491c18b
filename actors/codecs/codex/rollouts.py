"""Codex's own transcripts, in both history modes."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from datetime import UTC, datetime
from itertools import takewhile
from pathlib import Path

from moorage.actors.codecs import attachments, calls
from moorage.actors.codecs.codex import items, old_calls, tools
from moorage.actors.codecs.transcripts import reader as transcripts
from moorage.actors.codecs.transcripts.reader import IMAGE, Header, Place, Reader, typed_blocks
from moorage.actors.codecs.transcripts.rows import Notes, rows
from moorage.actors.codecs.wire import (
    MALFORMED,
    Json,
    count,
    joined_id,
    optional,
    reason,
    required,
    unmodelled,
)
from moorage.events.model.conversation import CodexHandle
from moorage.events.model.items import PastItem, TextBlock, TurnError
from moorage.events.model.usage import usage

MAX_FORK_DEPTH = 32

_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_NOT_TYPED = ("environment_context", "user_instructions")  # kinds of `user_message`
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
    if payload.get("type") == "user_message" and payload.get("kind") not in _NOT_TYPED:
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
    def __init__(self, reader: Reader, cwd: str, frames_outputs: Callable[[], bool]) -> None:
        self._reader = reader
        self._cwd = cwd
        self._frames_outputs = frames_outputs
        self._has_items = False
        self._has_marks = False  # of turns, which the oldest files lack
        self._rows = self._messages = self._others = 0
        self._edits: set[str] = set()  # this turn's; one can be both a call and an event

    def take(self, number: int, row: Json) -> None:
        reader, kind = self._reader, row.get("type")
        self._rows += 1  # unlike a line's number, this is the same in the agent's clean copy
        reader.at = transcripts.time_ms(row.get("timestamp")) or reader.at
        if kind == "session_meta":
            self._has_items = row["payload"].get("history_mode") == "paginated"
        elif kind == "event_msg":
            self._on_event(row["payload"])
        elif kind == "response_item":
            if not self._has_items:
                self._on_model_item(row["payload"])
        elif kind not in _BOOKKEEPING:
            reader.notes.skip_unknown(number, kind)

    def _enter(self, turn_id: str, started_at: int = 0) -> None:
        self._has_marks = True
        if self._reader.turn is None or self._reader.turn.turn_id != turn_id:
            self._reader.begin_turn(turn_id, started_at)
            self._messages = self._others = 0
            self._edits.clear()

    def _record_id(self) -> str:
        self._others += 1
        turn = self._reader.turn
        return f"{turn.turn_id}-{self._others}" if turn and self._has_marks else str(self._rows)

    def _message_id(self) -> str:
        reader = self._reader
        self._messages += 1
        if reader.turn is None or not self._has_marks:
            return reader.legacy_id(self._rows)
        return joined_id("codex", reader.conversation, reader.turn.turn_id, str(self._messages - 1))

    def _works_on(self) -> None:
        """A turn with no marks has ended well only if a message is its last word."""
        if not self._has_marks:
            self._reader.goes_on()

    def _on_event(self, event: Json) -> None:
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
                self._on_item(event["item"])
            case "user_message" if event.get("kind") not in _NOT_TYPED:
                images = [IMAGE for _ in event.get("images") or event.get("local_images") or ()]
                said = _without_context(required(event["message"], str))
                if not self._has_marks:
                    reader.begin_turn(f"row-{self._rows}")
                    self._edits.clear()
                reader.user(self._message_id(), [TextBlock(said), *images])
            case "agent_message":
                text = required(event["message"], str)
                reader.say(self._message_id(), "assistant", text, items.phase(event))
                if not self._has_marks:
                    reader.conclude()
            case "agent_reasoning":
                text = required(event["text"], str)
                reader.say(reader.legacy_id(self._record_id()), "reasoning", text)
                self._works_on()
            case "patch_apply_end":
                self._on_item(event | {"type": "FileChange", "id": event["call_id"]})
            case "context_compacted":
                self._on_item({"type": "ContextCompaction"})
            case "token_count" if total := (event.get("info") or {}).get("total_token_usage"):
                kinds = ("input", "cached_input", "output", "reasoning_output")
                reader.usage = usage(*(count(total.get(f"{kind}_tokens")) for kind in kinds))

    def _on_item(self, item: Json) -> None:
        reader, kind = self._reader, required(item["type"], str)
        listed = _as_listed(item)
        if kind == "UserMessage":
            blocks = typed_blocks(item["content"])
            reader.user(self._message_id(), blocks)
        elif kind == "AgentMessage":
            text = "".join(part["text"] for part in item["content"])
            reader.say(self._message_id(), "assistant", text, items.phase(item))
        elif kind == "Reasoning":
            text = "\n\n".join(item.get("summary_text") or ())
            reader.say(reader.legacy_id(self._record_id()), "reasoning", text)
        elif kind == "ContextCompaction":
            reader.compacted(self._record_id(), manual=self._messages == 0)
        elif tools.is_tool(listed["type"]):
            call_id, result = required(item["id"], str), tools.result(listed)
            reading, record_id = tools.read(listed, self._cwd), self._record_id()
            if reading.category != "edit" or call_id not in self._edits:
                reader.begin_tool(call_id, reading, record_id)
                self._finish(call_id, result)
        else:
            status = unmodelled(reader.redactor, "codex", kind, item)
            reader.add(reader.legacy_id(self._record_id()), status)

    def _on_model_item(self, item: Json) -> None:
        reader = self._reader
        if item["type"] in old_calls.CALLS:
            call_id, reading = required(item["call_id"], str), old_calls.read(item, self._cwd)
            # Earlier releases counted no other kind, and a second import must give the same ids.
            is_counted = item["type"] == "function_call"
            record_id = self._record_id() if is_counted else f"call-{self._rows}"
            if reading.category != "edit" or call_id not in self._edits:
                reader.begin_tool(call_id, reading, record_id)
                self._works_on()
        elif item["type"] in old_calls.OUTPUTS:
            category = reader.category_of(item["call_id"])
            result = old_calls.result(item, category, self._frames_outputs)
            self._finish(item["call_id"], result)

    def _finish(self, call_id: str, result: calls.Result) -> None:
        if self._reader.category_of(call_id) == "edit":
            self._edits.add(call_id)
        self._reader.finish_tool(call_id, result)


def _ms(seconds: object) -> int:
    return transcripts.time_ms(count(seconds) * 1000)


def _without_context(text: str) -> str:
    if text.startswith(attachments.LAUNCH_CONTEXT_OPENING):
        return text.partition("</launch_context>")[2].lstrip("\n")
    return text


def _as_listed(item: Json) -> Json:
    """A rollout's item in the shape that the protocol gives it."""
    listed = {re.sub(r"_(\w)", lambda m: m[1].upper(), key): each for key, each in item.items()}
    listed["type"] = item["type"][:1].lower() + item["type"][1:]
    if listed["type"] == "commandExecution":
        cwd = str(item.get("cwd") or "").removeprefix("file://")
        listed |= {"command": old_calls.joined(item["command"]), "cwd": cwd or None}
    elif listed["type"] == "fileChange":
        listed["changes"] = [
            {"path": path, "kind": each, "diff": each.get("unified_diff") or each.get("content")}
            for path, each in (item.get("changes") or {}).items()
        ]
    return listed


def read(path: Path, reader: Reader, place: Place) -> Iterator[PastItem]:
    @functools.cache
    def frames_outputs() -> bool:
        return any(old_calls.is_framed(row) for _, row in rows(path, Notes()))

    rollout = _Rollout(reader, place.cwd, frames_outputs)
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
    needed = {"id": thread_id, "timestamp": began.isoformat(), "cwd": place.cwd}
    readable = (_completed(row, needed) for _, row in rows(path, Notes()))
    transcripts.install_rows(readable, path, own, place.home / name, notes)


def _completed(row: Json, needed: Json) -> Json:
    """Codex opens no rollout whose first line lacks one of these."""
    if row.get("type") != "session_meta" or not isinstance(meta := row.get("payload"), dict):
        return row
    return row | {"payload": needed | {"originator": "", "cli_version": ""} | meta}


TRANSCRIPTS = transcripts.Transcripts(
    recognise=recognise,
    read=read,
    own_file=lambda thread_id, place: nullcontext(next(_files(place.home, thread_id), None)),
    install=install,
    listed=lambda home: transcripts.listed_files((home / "sessions").rglob("rollout-*.jsonl")),
    resume_arguments=lambda thread_id: ("resume", thread_id),
)
