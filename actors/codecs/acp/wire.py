"""The state of one link to an ACP agent, and the means to act on it during one step."""

from __future__ import annotations

from typing import Literal

import msgspec

from moorage.actors.codecs import host_tools
from moorage.actors.codecs.acp import dialects
from moorage.actors.codecs.conversation import Conversation, ConversationWire, Tool
from moorage.actors.codecs.wire import Json, LinkState, keep_newest, optional
from moorage.events.model import observations as seen
from moorage.events.model.conversation import Capabilities, OpaqueHandle
from moorage.events.model.effects import Deliver, ReadStatus
from moorage.events.model.items import PastItem, Status
from moorage.events.task_tools.tools import NAMESPACE
from moorage.events.text.cutting import as_json

MAX_OPEN_CALLS = 256
ENDED_CALLS_KEPT = 64
AUTH_REQUIRED = -32000


class Call(LinkState):
    """A request of ours that awaits its reply."""

    kind: str
    ref: str = ""
    read: ReadStatus | None = None


class Offer(LinkState):
    """What the agent says that it can do."""

    loads: bool = False
    resumes: bool = False
    images: bool = False
    forks: bool = False
    system_prompt: bool = False
    compacts: bool = False
    name: str = ""  # its own, and not the one in config.toml
    asks_early: bool = False  # a call's arguments may follow the request for it


class Select(LinkState):
    """One of the agent's options. `id` is None for one that has a method of its own."""

    id: str | None
    current: str
    labels: dict[str, str]


class Prompt(LinkState):
    attempt_id: str
    mark: str
    proved: bool = False
    worked: bool = False  # the agent has said or called something
    warning: str | None = None  # the latest that it gave
    trouble: str | None = None  # its words on why the turn is failing
    doubted: str | None = None  # text that is held back, since it may be such words
    doubted_id: str | None = None


class Tally(LinkState):
    """The open turn's model requests, by the size of the context after each."""

    earlier: int = 0
    latest: int = 0
    is_counted: bool = False  # the agent has counted each of them itself


class SubAgent(LinkState):
    title: str = ""
    task: str = ""
    works: bool = False
    model: str = ""
    latest: int = 0  # the size of its last request


class Link(Conversation):
    agent: str = ""
    calls_made: int = 0
    calls: dict[int, Call] = {}
    offer: Offer = msgspec.field(default_factory=Offer)
    model: Select | None = None
    effort: Select | None = None
    held: Deliver | None = None  # until the model and the effort are set
    prompt: Prompt | None = None
    compacting: bool = False
    mark: str | None = None
    heard: str | None = None  # the end of the user's words in the history that was played back
    recalled: PastItem | None = None  # the message that is being played back
    records: int = 0
    asked: int = 0
    stretch: tuple[str, str | None, str] | None = None  # kind, the agent's id and ours
    drafts: dict[str, Json] = {}
    ended_calls: list[str] = []
    left_open: list[str] = []  # the calls that ended only with the last turn
    early: dict[str, tuple[int | str, Json]] = {}  # by call: requests that await its arguments
    mode: Select | None = None
    asking_mode: str | None = None  # as config.toml names it
    corrections: int = 0  # of the mode, since the last prompt
    tally: Tally = msgspec.field(default_factory=Tally)
    cost: float | None = None  # of the whole conversation, as the agent last gave it
    cost_charged: float | None = None  # as it was at the last turn's end
    has_results: bool = False  # of Claude Code's own, which are then what is charged
    knows_price: dict[str, bool] = {}  # by model
    sub_agents: dict[str, SubAgent] = {}  # by their sessions
    announced: dict[str, Tool | None] = {}  # by a hook alone; with its item, once it has ended
    bridge: Literal["offered", "started"] | None = None


class Wire(ConversationWire[Link]):
    provider = "acp"
    denial_takes_reason = False

    @property
    def dialect(self) -> dialects.Dialect:
        offer = self.link.offer  # a link from an earlier host has no name
        unnamed = dialects.OPENCODE if offer.asks_early else dialects.UNKNOWN
        return dialects.BY_NAME.get(offer.name, unnamed)

    def say(self, text: str, presentation: str) -> None:
        self.note(Status(self.reason(text), presentation))

    def warn(self, text: str, presentation: str = "provider-warning") -> None:
        self.note(Status(self.reason(text), presentation, "warning"))

    def error_text(self, error: Json) -> str:
        """Many a message is only "Internal error", with the cause in its data."""
        text, data = str(error.get("message") or "The agent gave no reason"), error.get("data")
        if isinstance(data, dict):
            own = (optional(data.get(key), str) for key in ("details", "message"))
            rest = {key: value for key, value in data.items() if not key.startswith("error")}
            data = next(filter(None, own), None) or rest
        more = data if isinstance(data, str) else as_json(self.redactor.value(data)) if data else ""
        return self.reason(text if more in text else f"{text}: {more}")

    def on_bridge_heard(self, call: Json) -> None:
        """Gemini CLI shows no call's arguments, but those of the host's tools pass through here."""
        self.link.bridge, tool = "started", call.get("name")
        for draft in self.link.drafts.values() if self.dialect is dialects.GEMINI else ():
            if draft.get("name") == f"mcp_{NAMESPACE}_{tool}":
                given = host_tools.called("", None, tool, call.get("arguments")).arguments
                draft |= {"mcp": [NAMESPACE, tool], "rawInput": given}

    def forget_call(self, call_id: str) -> None:
        """Whatever comes later about it is late."""
        self.link.drafts.pop(call_id, None)
        self.link.ended_calls = [*self.link.ended_calls, call_id][-ENDED_CALLS_KEPT:]

    def send(self, frame: Json) -> None:
        self.write({"jsonrpc": "2.0"} | frame)

    def call(self, method: str, params: Json, expecting: Call) -> None:
        link = self.link
        link.calls_made += 1
        link.calls[link.calls_made] = expecting
        keep_newest(link.calls, MAX_OPEN_CALLS)
        self.send({"id": link.calls_made, "method": method, "params": params})

    def refuse(self, request_id: int | str, code: int, message: str) -> None:
        self.send({"id": request_id, "error": {"code": code, "message": message}})

    def cancel_request(self, request_id: int | str) -> None:
        self.send({"id": request_id, "result": {"outcome": {"outcome": "cancelled"}}})

    def cancel_requests(self, call_id: str | None = None, *, spare_foreign: bool = False) -> None:
        """All, or one call's. An agent withdraws none, and may ask no more while one is open."""
        for each in [each for each in self.link.early if call_id in (None, each)]:
            self.cancel_request(self.link.early.pop(each)[0])
        for name, request in list(self.link.requests.items()):
            if call_id in (None, request.about["call"]) and not (spare_foreign and request.foreign):
                self.cancel_request(request.about["id"])
                self.withdraw(name)

    def keep_mark(self) -> None:
        """The cost goes along, or the next process could not tell what is new in it."""
        mark, cost = self.link.mark, self.link.cost_charged
        self.observe(seen.Marked(self.handle(), f"{mark} ${cost}" if mark and cost else mark))

    def take_mark(self, kept: str | None) -> None:
        mark, _, cost = (kept or "").partition(" $")
        self.link.mark, self.link.cost_charged = mark or None, float(cost) if cost else None

    def handle(self) -> OpaqueHandle:
        return OpaqueHandle(self.link.agent, self.link.id)

    def capabilities(self) -> Capabilities:
        offer = self.link.offer
        return Capabilities(
            steer=False,
            compact=offer.compacts,
            images=offer.images,
            questions=self.dialect is dialects.QWEN,
            resume=offer.loads or offer.resumes,
            fork="whole" if offer.forks else "no",
        )
