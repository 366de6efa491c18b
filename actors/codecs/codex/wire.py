"""The state of one link to Codex, and the means to act on it during one step."""

from __future__ import annotations

from typing import Literal

import msgspec

from moorage.actors.codecs import wire
from moorage.actors.codecs.proposals import Proposal
from moorage.actors.codecs.wire import (
    AgentLink,
    Json,
    LinkState,
    joined_id,
    keep_newest,
    optional,
    required,
)
from moorage.events.model import observations as seen
from moorage.events.model.conversation import Choice, CodexHandle, Model
from moorage.events.model.effects import Open, Rebind
from moorage.events.model.items import Phase, TurnError
from moorage.events.model.session import Flag
from moorage.events.model.settings import Settings
from moorage.events.model.spending import Tokens
from moorage.events.model.usage import Usage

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
    is_fork: bool = False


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


class Announced(LinkState):
    """A command or a patch that a hook has told of, and that has no item yet."""

    turn_id: str | None
    text: str
    is_edit: bool


class Subagent(LinkState):
    name: str = ""
    is_due: bool = False  # its first turn is about to begin
    has_begun: bool = False
    turn_id: str | None = None
    interrupted: str | None = None
    reported: Usage | None = None
    model: str = ""

    @property
    def is_at_work(self) -> bool:
        return self.is_due or self.turn_id is not None


class Search(LinkState):
    wanted: tuple[str, ...]
    found: dict[str, seen.Receipt] = {}
    turn_id: str | None = None
    index: int = 0
    texts: dict[str, str] = {}  # digests, by message
    outputs: list[
        tuple[str, str, str]
    ] = []  # the digest, turn and id of those since the marked one


class Known(LinkState):
    """Of the user's settings: each MCP server with its listed tools, and the model provider."""

    servers: dict[str, list[str]] = {}
    own_provider: str | None = None  # unless it is built in
    trust: str | None = None  # in the main checkout of the session's worktree


class Mark(LinkState):
    """What the session keeps of a thread, for its next process and its forks."""

    tools: bool = False  # it was started with the host's
    output: str | None = None  # the id of the last message that it took as a tool's output


class Link(AgentLink):
    mark: Mark = msgspec.field(default_factory=Mark)
    outputs: dict[str, str] = {}  # by digest and id: such messages that it has not echoed
    rebinding: Rebind | None = None
    unloaded: bool = False  # since it was last unsubscribed from
    resets_at: int | None = None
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
    asks_for_summaries: bool = False
    has_hooks: bool = False
    announced: dict[str, Announced] = {}
    inputs_typed: int = 0
    blocked: TurnError | None = None  # by a hook, with nothing from the model since
    subagents: dict[str, Subagent] = {}
    stops_subagents: bool = False
    totals: dict[str, Tokens] = {}  # by thread
    compacting: dict[str, str | None] = {}  # by thread: the turn of one that is not charged yet
    compactions_read: list[str] = []  # the ids of their responses
    rerouted: dict[str, str] = {}  # by thread: the model that gives the response under way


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

    def keep_mark(self) -> None:
        mark = msgspec.json.encode(self.link.mark).decode()
        self.observe(
            seen.Marked(CodexHandle(self.link.thread_id or ""), None if mark == "{}" else mark)
        )

    def is_foreign(self, params: Json) -> bool:
        return params.get("threadId") not in (None, self.link.thread_id)

    def item_key(self, params: Json, own_id: object) -> str:
        return f"{params.get('threadId') or self.link.thread_id} {required(own_id, str)}"

    def turn_of(self, params: Json) -> str | None:
        return optional(params.get("turnId"), str) or self.link.turn_id

    def message_id(self, turn_id: str | None, index: int) -> str:
        return joined_id("codex", self.link.thread_id or "", turn_id or "", str(index))
