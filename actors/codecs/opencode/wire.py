"""The state of one link to OpenCode, and the means to act on it during one step."""

from __future__ import annotations

from urllib.parse import quote

from moorage.actors.codecs import charges
from moorage.actors.codecs.conversation import Conversation, ConversationWire
from moorage.actors.codecs.wire import Json, LinkState, joined_id, keep_newest, optional
from moorage.events.model import observations as seen
from moorage.events.model.conversation import Choice, Model, OpaqueHandle
from moorage.events.model.effects import ReadStatus
from moorage.events.model.items import TurnError

MAX_OPEN_CALLS = 1024
REQUEST_TIMEOUT_S = 55


class Call(LinkState):
    """A request of ours that awaits its reply. The rest is for the reply's handler."""

    kind: str
    ref: str = ""
    cause: str | None = None
    read: ReadStatus | None = None


class Sent(LinkState):
    """A prompt that OpenCode has not echoed."""

    attempt_id: str
    message_id: str
    own_id: str
    part_ids: list[str]
    is_steer: bool


class Search(LinkState):
    id: str
    left: list[str]
    found: dict[str, seen.Receipt] = {}
    complete: bool = True


class Reply(LinkState):
    """An assistant message, which stands for one request to the model, that is not complete."""

    foreign: bool
    is_summary: bool


class Run(LinkState):
    """What is known of OpenCode's loop during the open turn."""

    began: bool = False
    idle: bool = False
    error: TurnError | None = None
    aborted: bool = False
    given_up: tuple[TurnError, seen.Limit] | None = None  # why the host has stopped its retries
    unanswered: str | None = None  # the latest steer, until a request to the model has had it


class Link(Conversation):
    calls_made: int = 0
    calls: dict[int, Call] = {}
    rules: list[Json] = []
    servers: list[str] = []  # of MCP, whose names begin those of their tools
    system: str | None = None
    models: list[Model] = []
    windows: dict[str, int] = {}
    priced: list[str] = []  # the models whose price it knows
    default: Choice = Choice("")
    prompt_options: Json = {}  # those of the latest start, which a steer must repeat
    sent: Sent | None = None
    search: Search | None = None
    run: Run | None = None
    replies: dict[str, Reply] = {}
    finished_parts: list[str] = []
    compacting: bool = False
    compacted: bool = False
    compaction_error: str | None = None
    denials: dict[str, str] = {}  # held back, each with its conversation
    reasons: dict[str, str] = {}  # of those
    early: dict[str, Json] = {}  # requests that have overtaken their call's arguments
    last_message_id: str | None = None
    fork_length: int = 0  # the messages that the fork being made should have
    is_reviewer: bool = False
    keyed_providers: list[str] = []  # those that take a cache key


class Wire(ConversationWire[Link]):
    provider = "opencode"

    def call(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        expecting: Call | None = None,
        **how: object,
    ) -> None:
        link = self.link
        link.calls_made += 1
        if expecting:
            link.calls[link.calls_made] = expecting
            keep_newest(link.calls, MAX_OPEN_CALLS)
        request = {"id": link.calls_made, "method": method, "path": path, "body": body}
        self.write(request | {"timeout": REQUEST_TIMEOUT_S} | how)

    def use_model(self, name: str | None) -> None:
        name = name or self.link.default.model
        charges.serve(self, name, priced_by_agent=name in self.link.priced)

    def own_path(self, *parts: str) -> str:
        return path_of("session", self.link.id, *parts)

    def item_id(self, part_id: str) -> str:
        return joined_id("opencode", self.link.id, part_id)

    def handle(self) -> OpaqueHandle:
        return OpaqueHandle("opencode", self.link.id)

    def complaint(self, error: object) -> str:
        return self.reason(words_of(error))


def path_of(*parts: str) -> str:
    return "".join(f"/{quote(part, safe='')}" for part in parts)


def words_of(error: object) -> str:
    given = optional(error, dict) or {}
    data = optional(given.get("data"), dict) or given
    status = f" ({data['statusCode']})" if data.get("statusCode") else ""
    return f"{data.get('message') or given.get('name') or error}{status}"
