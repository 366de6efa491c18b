"""The state of one link to Codex, and the means to act on it during one step."""

from __future__ import annotations

from typing import Literal

from moorage.actors.providers import wire
from moorage.actors.providers.proposals import Proposal
from moorage.actors.providers.wire import Json, LinkState, joined_id, keep_newest, optional
from moorage.events import observations as seen
from moorage.events.effects import Open
from moorage.events.shapes import Choice, Flag, Model, Phase, Settings

MAX_OPEN_CALLS = 1024
TURNS_REMEMBERED = 8


class Call(LinkState):
    """A request of ours that awaits its reply. `ref` and `about` are for the reply's handler."""

    kind: str
    ref: str = ""
    about: str | None = None
    active: bool = False
    flags: tuple[Flag, ...] = ()


class Opening(LinkState):
    effect: Open
    thread_id: str = ""
    default: Choice = Choice("")
    models: list[Model] = []
    pages: int = 0


class Entry(LinkState):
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
    changes: list[Json] | None = None  # of files, whole, since their approval has only ids
    mcp_key: str | None = None


class Request(LinkState):
    """A request of Codex's that awaits our answer. Questions are answered one by one."""

    id: int | str
    kind: Literal["decision", "permissions", "elicitation", "questions"]
    permissions: Json = {}
    unanswered: list[str] = []
    answers: dict[str, list[str]] = {}
    proposal: Proposal | None = None


class Search(LinkState):
    wanted: tuple[str, ...]
    found: dict[str, seen.Receipt] = {}
    turn_id: str | None = None
    index: int = 0


class Known(LinkState):
    """Of the user's settings: each MCP server with its listed tools, and the model provider."""

    servers: dict[str, list[str]] = {}
    own_provider: str | None = None  # unless it is built in


class Link(LinkState):
    calls_made: int = 0
    calls: dict[int, Call] = {}
    opening: Opening | None = None
    thread_id: str | None = None
    cwd: str | None = None  # set once the link is ready
    offers_network: bool = False
    known: Known | None = None
    settings: Settings = Settings()  # only the approval policy and the sandbox
    required_tools: tuple[str, ...] = ()
    reviews_for: str | None = None  # the parent session, if it is a reviewer
    inner_turn: tuple[str, str] | None = None  # a code review's id, and the one to interrupt it by
    turn_id: str | None = None
    last_turn_id: str | None = None
    own_turn_id: str | None = None
    messages_in_turn: dict[str, int] = {}
    compactions: dict[str, int] = {}
    items: dict[str, Entry] = {}
    requests: dict[str, Request] = {}
    settled_requests: list[str] = []
    searches: dict[str, Search] = {}


class Wire(wire.Wire[Link]):
    provider = "codex"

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
        return joined_id("codex", self.link.thread_id or "", turn_id or "", str(index))
