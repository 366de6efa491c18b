"""What the host needs to know of one agent's own transcripts, and what their readers share."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import msgspec
from msgspec.structs import replace

from moorage.actors.codecs import attachments, calls
from moorage.actors.codecs.transcripts.rows import Notes
from moorage.actors.codecs.wire import Json, count, joined_id, keep_newest, required
from moorage.events.model.conversation import ProviderHandle
from moorage.events.model.items import (
    Block,
    Body,
    ContextReset,
    Final,
    Message,
    PastItem,
    Phase,
    Role,
    Status,
    TextBlock,
    ToolCall,
    Turn,
    TurnError,
)
from moorage.events.model.usage import Usage
from moorage.events.text.cutting import clip, one_line
from moorage.events.text.redaction import Redactor
from moorage.events.text.wording import turn_status

SNIFFED_LINES = 500
MAX_OPEN_CALLS = 1024
MAX_FINAL_ITEMS = 256
TITLE_CHARS = 200
IMAGE = TextBlock("[image]")


def typed_blocks(parts: Iterable[Json]) -> list[TextBlock]:
    return [TextBlock(required(part["text"], str)) if "text" in part else IMAGE for part in parts]


def short_title(title: str) -> str:
    return clip(one_line(title), TITLE_CHARS)


class Header(msgspec.Struct, frozen=True):
    handle: ProviderHandle
    cwd: str | None
    title: str | None = None


class Listed(msgspec.Struct, frozen=True):
    """A conversation in an agent's home. `header` is None if the file must be read for it."""

    updated_at: int
    path: Path | None
    header: Header | None = None


@dataclass(frozen=True)
class Place:
    """Where a conversation is to go on."""

    home: Path
    cwd: str
    env: Mapping[str, str]
    program: Callable[[], tuple[str, ...]]


@dataclass
class Reader:
    """The readers' pen: it divides items into turns. They are taken from `items` as they come."""

    provider: str
    conversation: str
    redactor: Redactor
    notes: Notes = field(default_factory=Notes)
    title: str | None = None
    usage: Usage | None = None
    at: int = 0
    items: list[PastItem] = field(default_factory=list)
    turn: Turn | None = None
    _announced: bool = False
    _answer: list[str] = field(default_factory=list)
    _calls: dict[str, PastItem] = field(default_factory=dict)

    def legacy_id(self, record_id: object) -> str:
        return joined_id("legacy", self.provider, self.conversation, str(record_id))

    def taken(self) -> list[PastItem]:
        items, self.items = self.items, []
        return items

    def begin_turn(self, turn_id: str, started_at: int = 0) -> None:
        self.end_turn()
        self.turn = Turn(turn_id, "unverifiable", started_at=started_at or self.at or None)
        self._announced, self._answer = False, []

    def conclude(self, *, error: TurnError | None = None, stopped: bool = False) -> None:
        """How the turn has ended, unless it turns out to go on."""
        if self.turn:
            outcome = "failure" if error else "cancellation"
            ended = replace(self.turn, state="interrupted", outcome=outcome, error=error)
            if not (error or stopped):
                ended = replace(ended, state="completed", outcome="success")
            self.turn = replace(ended, completed_at=self.at or None)

    def goes_on(self) -> None:
        """What was said so far was not its answer."""
        self._answer = []
        if self.turn and self.turn.outcome:
            self.turn = replace(
                self.turn, state="unverifiable", outcome=None, error=None, completed_at=None
            )

    def end_turn(self) -> None:
        for call_id in list(self._calls):
            self.finish_tool(call_id, calls.Result(failed=True))
        if self.turn:
            if self.turn.outcome == "success" and self._answer:
                self.turn = replace(self.turn, final=Final("", tuple(self._answer)))
            self._write_turn()
        self.turn = None

    def _write_turn(self) -> None:
        assert self.turn is not None
        status = turn_status(self.turn, "The transcript stops here")
        item_id = self.legacy_id(f"turn-{self.turn.turn_id}")
        self.items.append(PastItem(item_id, self.turn.turn_id, self.turn.started_at or 0, status))
        self._announced = True

    def add(self, item_id: str, body: Body) -> None:
        if self.turn and not self._announced:
            if isinstance(body, Message) and body.role == "user" and not self.turn.user_item_id:
                self.turn = replace(self.turn, user_item_id=item_id)
            else:
                self._write_turn()
        self.items.append(
            PastItem(item_id, self.turn.turn_id if self.turn else None, self.at, body)
        )

    def user(self, item_id: str, blocks: Iterable[Block]) -> None:
        opening = attachments.LAUNCH_CONTEXT_OPENING
        kept = [b for b in blocks if not isinstance(b, TextBlock) or not b.text.startswith(opening)]
        if kept:
            self.add(item_id, Message("user", tuple(kept)))

    def say(self, item_id: str, role: Role, text: str, phase: Phase | None = None) -> None:
        if not text:
            return
        self.add(item_id, Message(role, (TextBlock(text),), phase))
        if role == "reasoning":
            self._answer = []
        elif phase != "commentary":
            self._answer = [*self._answer, item_id][-MAX_FINAL_ITEMS:]

    def begin_tool(self, call_id: str, reading: calls.Reading, record_id: object) -> None:
        call = calls.begun(self.redactor, call_id, reading)
        self._calls[call_id] = PastItem(self.legacy_id(record_id), None, self.at, call)
        self._answer = []
        keep_newest(self._calls, MAX_OPEN_CALLS)

    def category_of(self, call_id: str) -> str | None:
        begun = self._calls.get(call_id)
        return begun.body.category if begun and isinstance(begun.body, ToolCall) else None

    def finish_tool(self, call_id: str, result: calls.Result) -> None:
        if begun := self._calls.pop(call_id, None):
            assert isinstance(begun.body, ToolCall)
            self.add(begun.item_id, calls.ended(self.redactor, begun.body, result))

    def compacted(self, record_id: object, *, manual: bool) -> None:
        reset = ContextReset("compact", "manual" if manual else "auto")
        status = Status("Context compacted", "context-reset", context_reset=reset)
        self.add(self.legacy_id(record_id), status)


@dataclass(frozen=True)
class Transcripts:
    recognise: Callable[[Path], Header | None]
    read: Callable[[Path, Reader, Place], Iterator[PastItem]]
    own_file: Callable[[str, Place], AbstractContextManager[Path | None]]
    install: Callable[[Path, str, Place, Notes], None]  # so that the agent can resume it
    listed: Callable[[Path], Iterable[Listed]]
    resume_arguments: Callable[[str], tuple[str, ...]]


def time_ms(value: object) -> int:
    """From ISO 8601 or epoch milliseconds; 0 for anything else."""
    if isinstance(value, str):
        with suppress(ValueError, OverflowError, OSError):
            value = round(datetime.fromisoformat(value).timestamp() * 1000)
    return min(count(value), 2**43)


def listed_files(paths: Iterable[Path]) -> Iterator[Listed]:
    for path in paths:
        with suppress(OSError):
            yield Listed(path.stat().st_mtime_ns // 10**6, path)


def install_rows(
    readable: Iterable[Json], source: Path, own: Path | None, target: Path, notes: Notes
) -> None:
    """Gives the agent a clean copy. A transcript that it already has is never touched."""
    if own is not None:
        if not own.samefile(source) and own.stat().st_mtime < source.stat().st_mtime:
            notes.warn(f"The agent has an older copy, and goes on from that: {own}")
        return
    target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=target.parent, suffix=".part") as file:
        file.writelines(msgspec.json.encode(row) + b"\n" for row in readable)
        file.flush()
        os.fsync(file.fileno())
        os.link(file.name, target)
