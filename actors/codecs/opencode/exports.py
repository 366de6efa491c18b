"""OpenCode's conversations, as `opencode export` prints them."""

from __future__ import annotations

import os
import re
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import msgspec

from moorage.actors.codecs import programs
from moorage.actors.codecs.opencode import parts, tools, turns
from moorage.actors.codecs.opencode.wire import words_of
from moorage.actors.codecs.transcripts import reader as transcripts
from moorage.actors.codecs.transcripts.reader import Header, Listed, Place, Reader, typed_blocks
from moorage.actors.codecs.transcripts.rows import Notes, head, objects
from moorage.actors.codecs.wire import MALFORMED, Json, joined_id, optional, reason, required
from moorage.actors.errors import LaunchError
from moorage.events.model.conversation import OpaqueHandle
from moorage.events.model.items import PastItem, TurnError
from moorage.events.text.cutting import one_line

TIMEOUT_S = 600
# OpenCode holds all of a file in memory several times over, and adds to a session that it has.
BYTES_PER_IMPORT = 16 * 2**20

_DENIED = "The user rejected permission"
_SESSION_ID = re.compile(r'"(?:id|sessionID)"\s*:\s*"(ses_\w{1,64})"')
_SESSION = re.compile(r'"info"\s*:\s*(?=\{)')
_MESSAGE = re.compile(r'[\[,]\s*(?=\{\s*"(?:info|parts)"\s*:)')


def _session(path: Path) -> Json:
    found = (each for _, each in objects(path, _SESSION, Notes()))
    return next((each for each in found if str(each.get("id")).startswith("ses_")), {})


def recognise(path: Path) -> Header | None:
    start = head(path)
    if not ((named := _SESSION_ID.search(start)) and _SESSION.search(start)):
        return None
    info = _session(path)
    handle = OpaqueHandle("opencode", optional(info.get("id"), str) or named[1])
    return Header(handle, optional(info.get("directory"), str), optional(info.get("title"), str))


def read(path: Path, reader: Reader, place: Place) -> Iterator[PastItem]:
    title = optional(_session(path).get("title"), str)
    reader.title = None if not title or title.startswith(("New session - ", "Moorage ")) else title
    for number, message in objects(path, _MESSAGE, reader.notes):
        try:
            info = message["info"]
            reader.at = transcripts.time_ms(info["time"]["created"]) or reader.at
            if info["role"] == "user":
                _read_prompt(reader, info, message["parts"])
            elif info["role"] != "assistant":
                reader.notes.skip_unknown(number, info["role"])
            elif not info.get("summary"):
                _read_reply(reader, number, info, message["parts"], place.cwd)
        except MALFORMED:
            reader.notes.skip_malformed(number)
        yield from reader.taken()
    if not _is_closed(path) and not reader.notes.warning_count:
        reader.notes.warn("The file is cut short.")


def _is_closed(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(0, os.fstat(file.fileno()).st_size - 4096))
        return file.read().rstrip(b" \t\r\n\0").endswith(b"}")


def _item_id(reader: Reader, part: Json) -> str:
    return joined_id("opencode", reader.conversation, part["id"])


def _read_prompt(reader: Reader, info: Json, own_parts: list[Json]) -> None:
    typed = [p for p in own_parts if p["type"] in ("text", "file") and not p.get("synthetic")]
    for part in own_parts:
        if part["type"] == "compaction":
            reader.compacted(part["id"], manual=not part.get("auto"))
    if typed:
        blocks = typed_blocks(typed)
        reader.begin_turn(required(info["id"], str))
        reader.user(_item_id(reader, typed[0]), blocks)


def _read_reply(reader: Reader, number: int, info: Json, own_parts: list[Json], cwd: str) -> None:
    if info["time"].get("completed") and not (info.get("finish") or info.get("error")):
        reader.end_turn()  # a command that the person ran with `!`
    for part in own_parts:
        if (kind := part["type"]) in parts.ROLES:
            reader.say(_item_id(reader, part), parts.ROLES[kind], required(part["text"], str))
        elif kind == "tool":
            call_id, state = required(part["callID"], str), part["state"]
            reader.begin_tool(
                call_id, tools.read(part["tool"], state.get("input"), cwd), part["id"]
            )
            reader.finish_tool(call_id, tools.result(state))
        elif kind not in parts.NOTHING_TO_SHOW:
            reader.notes.skip_unknown(number, kind)
    reader.at = transcripts.time_ms(info["time"].get("completed")) or reader.at
    error = optional(info.get("error"), dict)
    # A denial ends the turn, unless another message follows.
    denied = any(str((p.get("state") or {}).get("error")).startswith(_DENIED) for p in own_parts)
    if denied or (error and error.get("name") == turns.ABORTED):
        reader.conclude(stopped=True)
    elif error:
        reader.conclude(error=TurnError(reason(reader.redactor, words_of(error))))
    elif info.get("finish") in (None, "tool-calls"):
        reader.goes_on()
    else:
        reader.conclude()


def _query(home: Path, sql: str, *values: str) -> list[Any]:
    """Only to list and to find. Content is read through OpenCode's own commands."""
    if not (database := home / "opencode" / "opencode.db").exists():
        return []
    try:
        with closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True)) as connection:
            return connection.execute(sql, values).fetchall()
    except sqlite3.Error as error:
        raise OSError(0, str(error), str(database)) from error


def listed(home: Path) -> Iterator[Listed]:
    sql = "SELECT id, directory, title, time_updated FROM session WHERE parent_id IS NULL"
    for own_id, directory, title, updated_at in _query(home, sql):
        yield Listed(updated_at, None, Header(OpaqueHandle("opencode", own_id), directory, title))


def _run(place: Place, *words: str, cwd: str | None = None, into: Any = None) -> None:
    """With no plugins, since the agent may have written the workspace's."""
    command, env = [*place.program(), *words], {**place.env, "OPENCODE_PURE": "1"}
    done = programs.ask(command, env, cwd=cwd, into=into, timeout_s=TIMEOUT_S)
    if done.returncode:
        said = one_line(done.stderr.decode(errors="replace"))[-300:]
        raise LaunchError(f"`opencode {words[0]}` failed: {said}")


@contextmanager
def own_file(session_id: str, place: Place) -> Iterator[Path | None]:
    if not _query(place.home, "SELECT 1 FROM session WHERE id = ?", session_id):
        yield None
        return
    with tempfile.NamedTemporaryFile() as file:
        _run(place, "export", session_id, into=file)
        yield Path(file.name)


def _missing_messages(path: Path, known: set[str]) -> Iterator[list[msgspec.Raw]]:
    batch: list[msgspec.Raw] = []
    size = 0
    for _, message in objects(path, _MESSAGE, Notes()):
        info, own_parts = optional(message.get("info"), dict) or {}, message.get("parts")
        if info.get("role") not in ("user", "assistant") or not isinstance(own_parts, list):
            continue
        if info.get("id") not in known:
            batch.append(msgspec.Raw(msgspec.json.encode(message)))
            size += len(batch[-1])
        if size > BYTES_PER_IMPORT:
            yield batch
            batch, size = [], 0
    yield batch


def install(path: Path, session_id: str, place: Place, notes: Notes) -> None:
    where = _query(place.home, "SELECT directory FROM session WHERE id = ?", session_id)
    held = _query(place.home, "SELECT id FROM message WHERE session_id = ?", session_id)
    info: Json = {"id": session_id, "slug": "imported", "projectID": "global", "version": "1"}
    info |= {"directory": place.cwd, "title": "Imported", "time": {"created": 0, "updated": 0}}
    info = _session(path) or info
    for batch in _missing_messages(path, {own_id for (own_id,) in held}):
        if batch or where != [(place.cwd,)]:
            with tempfile.NamedTemporaryFile(suffix=".json") as file:
                file.write(msgspec.json.encode({"info": info, "messages": batch}))
                file.flush()
                _run(
                    place, "import", file.name, cwd=place.cwd
                )  # which also moves it to this directory


TRANSCRIPTS = transcripts.Transcripts(
    recognise=recognise,
    read=read,
    own_file=own_file,
    install=install,
    listed=listed,
    resume_arguments=lambda session_id: ("--session", session_id),
)
