"""The state of one link to Codex, and the means to act on it during one step."""

from __future__ import annotations

from typing import Any, Literal, TypeVar
from urllib.parse import quote

import msgspec
from msgspec.structs import replace

from moorage.actors.providers.codec import Surroundings
from moorage.events import observations as seen
from moorage.events.bounds import clip, one_line
from moorage.events.effects import Open
from moorage.events.shapes import Choice, Flag, Model, Phase

Json = dict[str, Any]
T = TypeVar("T")

MAX_REASON_CHARS = 2000
MAX_OPEN_CALLS = 1024
TURNS_REMEMBERED = 8


class _State(msgspec.Struct, omit_defaults=True):
    pass


class Call(_State):
    """A request of ours that awaits its reply. `ref` and `about` are for the reply's handler."""

    kind: str
    ref: str = ""
    about: str | None = None
    active: bool = False
    flags: tuple[Flag, ...] = ()


class Opening(_State):
    effect: Open
    thread_id: str = ""
    default: Choice = Choice("")
    models: list[Model] = []
    pages: int = 0


class Entry(_State):
    """An item of Codex's that is open, or was lately."""

    item_id: str
    turn_id: str | None
    kind: Literal["user", "assistant", "reasoning", "tool", "other"]
    done: bool = False
    phase: Phase | None = None
    chars: int = 0
    crc: int = 0
    part: int = 0
    held: str = ""
    detail: str | None = None


class Request(_State):
    """A request of Codex's that awaits our answer. Questions are answered one by one."""

    id: int | str
    kind: Literal["decision", "permissions", "elicitation", "questions"]
    permissions: Json = {}
    unanswered: list[str] = []
    answers: dict[str, list[str]] = {}


class Search(_State):
    wanted: tuple[str, ...]
    found: dict[str, seen.Receipt] = {}
    turn_id: str | None = None
    index: int = 0


class Link(_State):
    calls_made: int = 0
    calls: dict[int, Call] = {}
    opening: Opening | None = None
    thread_id: str | None = None
    cwd: str | None = None  # set once the link is ready
    offers_network: bool = False
    turn_id: str | None = None
    last_turn_id: str | None = None
    own_turn_id: str | None = None
    messages_in_turn: dict[str, int] = {}
    compactions: dict[str, int] = {}
    items: dict[str, Entry] = {}
    requests: dict[str, Request] = {}
    settled_requests: list[str] = []
    searches: dict[str, Search] = {}


class Wire:
    """Works on a private copy of the link, which is what keeps a step pure."""

    def __init__(self, link: Link, around: Surroundings) -> None:
        self.link = link
        self.redactor = around.redactor
        self.private_folder = around.private_folder
        self.observations: list[seen.Observation] = []
        self.frames: list[bytes] = []

    def observe(self, observation: seen.Observation) -> None:
        last = self.observations[-1] if self.observations else None
        if (
            isinstance(observation, seen.TextGrew | seen.OutputGrew)
            and isinstance(last, seen.TextGrew | seen.OutputGrew)
            and last.item_id == observation.item_id
        ):
            self.observations[-1] = replace(last, text=last.text + observation.text)
        else:
            self.observations.append(observation)

    def write(self, frame: Json) -> None:
        self.frames.append(msgspec.json.encode(frame))

    def call(self, method: str, params: Json, expecting: Call | None = None) -> None:
        self.link.calls_made += 1
        if expecting:
            self.link.calls[self.link.calls_made] = expecting
            keep_newest(self.link.calls, MAX_OPEN_CALLS)
        given = {name: value for name, value in params.items() if value is not None}
        self.write({"id": self.link.calls_made, "method": method, "params": given})

    def call_thread(self, method: str, params: Json, expecting: Call | None = None) -> None:
        self.call(method, {"threadId": self.link.thread_id} | params, expecting)

    def is_foreign(self, params: Json) -> bool:
        return params.get("threadId") not in (None, self.link.thread_id)

    def turn_of(self, params: Json) -> str | None:
        return optional(params.get("turnId"), str) or self.link.turn_id

    def message_id(self, turn_id: str | None, index: int) -> str:
        parts = (self.link.thread_id or "", turn_id or "")
        return ":".join(["codex", *(quote(part, safe="") for part in parts), str(index)])

    def reason(self, text: object) -> str:
        return clip(one_line(self.redactor.text(str(text))), MAX_REASON_CHARS)


def required(value: object, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise TypeError(f"expected {kind.__name__}")
    return value


def optional(value: object, kind: type[T]) -> T | None:
    return value if isinstance(value, kind) else None


def keep_newest(mapping: dict[Any, Any], count: int) -> None:
    while len(mapping) > count:
        del mapping[next(iter(mapping))]
