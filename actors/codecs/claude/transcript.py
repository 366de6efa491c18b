"""Claude Code's own transcripts, whose rows form a tree."""

from __future__ import annotations

import re
from array import array
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path

from moorage.actors.codecs import calls
from moorage.actors.codecs.claude import output, tools
from moorage.actors.codecs.transcripts import reader as transcripts
from moorage.actors.codecs.transcripts.reader import Header, Place, Reader, typed_blocks
from moorage.actors.codecs.transcripts.rows import Notes, rows
from moorage.actors.codecs.wire import MALFORMED, Json, joined_id, optional, reason, required
from moorage.events.model.conversation import ClaudeHandle
from moorage.events.model.items import PastItem, TurnError

MAX_FOLDER_CHARS = 200

_FILE_STEM = re.compile(r"[\w-]{1,128}")
_INTERRUPTED = "[Request interrupted"
# Rows in the user's role that no person wrote.
_NOT_TYPED = ("<local-command-", "<command-name>", "<task-notification>", "<system-reminder>")
_SHELL_MODE = re.compile(
    "<bash-input>(?P<command>.*)</bash-input>"
    "|<bash-stdout>(?P<out>.*?)</bash-stdout><bash-stderr>(?P<errors>.*)",
    re.DOTALL,
)
_TITLES = ("customTitle", "aiTitle", "summary")
_BOOKKEEPING = re.compile(
    "attachment|system|summary|progress|tag|mode|queue-operation|last-prompt|cost-state|tools-used"
    r"|call-started|pr-link|(api-request|file-history|atis|agent|worktree)[\w-]*|\w+-(title|mode)"
)


def own_file(home: Path, session_id: str) -> Path | None:
    if not _FILE_STEM.fullmatch(session_id):
        return None
    found = (home / "projects").glob(f"*/{session_id}.jsonl")
    return max(found, key=lambda path: path.stat().st_mtime, default=None)


def _is_message(row: Json) -> bool:
    return row.get("type") in ("user", "assistant") and isinstance(row.get("message"), dict)


def has_messages(path: Path) -> bool:
    return any(_is_message(row) for _, row in rows(path, Notes()))


def _prompt(row: Json) -> tuple[str, object] | None:
    """The uuid and content of a row in the user's role, be it a steer or not."""
    steer = optional(row.get("attachment"), dict) or {}
    if steer.get("type") == "queued_command":
        return str(steer.get("source_uuid") or row.get("uuid")), steer.get("prompt")
    if _is_message(row) and row["type"] == "user":
        return str(row.get("uuid")), row["message"].get("content")
    return None


def prompts(saved: Iterable[Json]) -> Iterator[tuple[str, str]]:
    return ((own, tools.text_of(content)) for own, content in filter(None, map(_prompt, saved)))


def _is_typed(row: Json, content: object) -> bool:
    hidden = row.get("isMeta") or row.get("isCompactSummary")
    parts = (each for each in optional(content, list) or () if isinstance(each, dict))
    if hidden or any(part.get("type") == "tool_result" for part in parts):
        return False
    sent_by_a_program = row.get("queueSkipSlashCommands")
    return bool(sent_by_a_program) or not tools.text_of(content).startswith(_NOT_TYPED)


def _slash_command(row: Json, content: object) -> str | None:
    """As it was typed, for one that Claude Code saved as tags and expanded to a prompt."""
    text = tools.text_of(content)
    if row.get("queueSkipSlashCommands") or not text.startswith("<command-message>"):
        return None
    name = text.partition("<command-name>")[2].partition("</command-name>")[0].strip()
    arguments = text.partition("<command-args>")[2].rpartition("</command-args>")[0]
    return f"/{name.removeprefix('/')} {arguments}".strip() if name else None


def recognise(path: Path) -> Header | None:
    session_id = cwd = title = None
    for _, row in rows(path, Notes(), transcripts.SNIFFED_LINES):
        if _is_message(row) and not row.get("isSidechain"):
            session_id = session_id or optional(row.get("sessionId"), str)
            cwd = cwd or optional(row.get("cwd"), str)
            if (prompt := _prompt(row)) and _is_typed(row, prompt[1]) and session_id:
                title = _slash_command(row, prompt[1]) or tools.text_of(prompt[1])
                break
    # A fork's first rows may bear the id of the conversation that it came from.
    if session_id and path.parent.parent.name == "projects" and _FILE_STEM.fullmatch(path.stem):
        session_id = path.stem if len(path.stem) == len(session_id) else session_id
    return Header(ClaudeHandle(session_id, None), cwd, title) if session_id else None


def _nodes(path: Path, notes: Notes) -> Iterator[tuple[int, Json, bool]]:
    for number, row in rows(path, notes):
        yield number, row, isinstance(row.get("uuid"), str) and not row.get("isSidechain")


def _current_branch(path: Path) -> bytearray:
    """Marks, by their order, the nodes that lead to the newest. A rewind leaves others behind.

    Where the parent is lost, or is none as after a compaction, the node before stands in.
    """
    places: dict[int, int] = {}  # by hash, which takes a third of the memory
    parents = array("q")
    for _, row, is_node in _nodes(path, Notes()):
        if is_node:
            parent = optional(row.get("parentUuid"), str)
            parents.append(places.get(hash(parent), len(parents) - 1))
            places[hash(row["uuid"])] = len(parents) - 1
    marks, place = bytearray(len(parents)), len(parents) - 1
    while place >= 0:
        marks[place], place = 1, parents[place]
    return marks


class _Transcript:
    def __init__(self, reader: Reader, cwd: str) -> None:
        self._reader = reader
        self._cwd = cwd
        self._api_message_id: object = None

    def take(self, number: int, row: Json, *, is_current: bool) -> None:
        reader, kind = self._reader, required(row["type"], str)
        if kind not in ("user", "assistant") and not _BOOKKEEPING.fullmatch(kind):
            reader.notes.skip_unknown(number, kind)
        elif "uuid" not in row and not _is_message(row):
            named = (optional(row.get(name), str) for name in _TITLES)
            reader.title = next(filter(None, named), reader.title)
        elif not row.get("isSidechain"):
            reader.at = transcripts.time_ms(row.get("timestamp")) or reader.at
            self._on_node(number, row, is_current=is_current or "uuid" not in row)

    def _on_node(self, number: int, row: Json, *, is_current: bool) -> None:
        """Calls made side by side, and their results, hang on branches of their own."""
        if row["type"] == "assistant":
            api_message_id = row["message"].get("id")
            if is_current or (api_message_id and api_message_id == self._api_message_id):
                self._api_message_id = api_message_id
                self._on_assistant(number, row)
        elif prompt := _prompt(row):
            self._on_results(row, prompt[1])
            if is_current and (shell := _SHELL_MODE.fullmatch(tools.text_of(prompt[1]))):
                self._on_shell_mode(number, row, shell)
            elif is_current and _is_typed(row, prompt[1]):
                self._on_prompt(number, row, *prompt)
            elif is_current and tools.text_of(prompt[1]).startswith("<task-notification>"):
                self._reader.goes_on()
        elif row["type"] == "user":
            raise TypeError("no message")
        elif is_current and row.get("subtype") == "compact_boundary":
            trigger = (row.get("compactMetadata") or {}).get("trigger")
            self._reader.compacted(row["uuid"], manual=trigger == "manual")

    def _id(self, number: int, row: Json, own: str) -> str:
        reader = self._reader
        if "uuid" not in row:
            return reader.legacy_id(f"{number}{own.removeprefix('None')}")
        return joined_id("claude", reader.conversation, own)

    def _on_results(self, row: Json, content: object) -> None:
        for block in optional(content, list) or ():
            if block["type"] == "tool_result":
                call_id = block["tool_use_id"]
                category = self._reader.category_of(call_id)
                result = tools.result(block, row.get("toolUseResult"), category)
                self._reader.finish_tool(call_id, result)

    def _on_shell_mode(self, number: int, row: Json, shell: re.Match[str]) -> None:
        """A command that the person ran with `!`, which is no part of any turn."""
        reader = self._reader
        if shell["command"] is not None:
            reader.end_turn()
            reading = calls.command(shell["command"], row.get("cwd") or self._cwd)
            reader.begin_tool("shell-mode", reading, row.get("uuid") or number)
        else:
            said = shell["out"] + shell["errors"].partition("</bash-stderr>")[0]
            reader.finish_tool("shell-mode", calls.Result(False, said))

    def _on_prompt(self, number: int, row: Json, own: str, content: object) -> None:
        reader = self._reader
        if tools.text_of(content).startswith(_INTERRUPTED):
            reader.conclude(stopped=True)
            return
        parts = [{"text": content}] if isinstance(content, str) else required(content, list)
        if typed := _slash_command(row, content):
            parts = [{"text": typed}, *(part for part in parts if "text" not in part)]
        blocks = typed_blocks(parts)
        if row["type"] == "user":
            reader.begin_turn(own if "uuid" in row else f"line-{number}")
        reader.user(self._id(number, row, own), blocks)

    def _on_assistant(self, number: int, row: Json) -> None:
        reader, message = self._reader, row["message"]
        content = message["content"]
        if message.get("model") == output.SYNTHETIC_MODEL:
            if row.get("isApiErrorMessage") or row.get("error"):
                reader.conclude(error=TurnError(reason(reader.redactor, tools.text_of(content))))
            return
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        for index, block in enumerate(blocks):
            kind, own = block["type"], output.block_uuid(str(row.get("uuid")), index)
            if kind == "tool_use":
                reading = tools.read(block["name"], block["input"], row.get("cwd") or self._cwd)
                reader.begin_tool(required(block["id"], str), reading, f"{own}-{block['id']}")
            elif kind in output.ROLES:
                text = required(block[kind], str)
                reader.say(self._id(number, row, own), output.ROLES[kind], text)
            if kind == "text" and message.get("stop_reason") != "tool_use":
                reader.conclude()
            else:
                reader.goes_on()


def read(path: Path, reader: Reader, place: Place) -> Iterator[PastItem]:
    marks, transcript = iter(_current_branch(path)), _Transcript(reader, place.cwd)
    for number, row, is_node in _nodes(path, reader.notes):
        try:
            transcript.take(number, row, is_current=is_node and bool(next(marks, 1)))
        except MALFORMED:
            reader.notes.skip_malformed(number)
        yield from reader.taken()


def _mended(path: Path) -> Iterator[Json]:
    """Claude Code would forget all that came before a lost parent."""
    known: set[int] = set()
    previous = None
    for _, row, is_node in _nodes(path, Notes()):
        if is_node:
            if (parent := optional(row.get("parentUuid"), str)) and hash(parent) not in known:
                row["parentUuid"] = previous
            known.add(hash(previous := row["uuid"]))
        yield row


def install(path: Path, session_id: str, place: Place, notes: Notes) -> None:
    if not _FILE_STEM.fullmatch(session_id):
        notes.warn(f"Claude Code cannot go on with it: {session_id!r:.60} is no id of its kind.")
        return
    folder = re.sub("[^A-Za-z0-9]", "-", place.cwd)[:MAX_FOLDER_CHARS]
    target = place.home / "projects" / folder / f"{session_id}.jsonl"
    transcripts.install_rows(_mended(path), path, own_file(place.home, session_id), target, notes)


TRANSCRIPTS = transcripts.Transcripts(
    recognise=recognise,
    read=read,
    own_file=lambda session_id, place: nullcontext(own_file(place.home, session_id)),
    install=install,
    listed=lambda home: transcripts.listed_files((home / "projects").glob("*/*.jsonl")),
    resume_arguments=lambda session_id: ("--resume", session_id),
)
