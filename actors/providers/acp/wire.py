"""The state of one link to an ACP agent, and the means to act on it during one step."""

from __future__ import annotations

import msgspec

from moorage.actors.providers.conversation import Conversation, ConversationWire
from moorage.actors.providers.wire import Json, LinkState, keep_newest
from moorage.events.effects import Deliver, ReadStatus
from moorage.events.shapes import Capabilities, OpaqueHandle, PastItem

MAX_OPEN_CALLS = 256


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
    counts_each_prompt: bool = False  # and not, as the protocol says, the whole conversation
    asks_early: bool = False  # a call's arguments may follow the request for it


class Select(LinkState):
    """One of the agent's options. `id` is None for a model from before the protocol had them."""

    id: str | None
    current: str
    labels: dict[str, str]


class Prompt(LinkState):
    attempt_id: str
    mark: str
    proved: bool = False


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
    early: dict[str, tuple[int | str, Json]] = {}  # by call: requests that await its arguments


class Wire(ConversationWire[Link]):
    provider = "acp"
    denial_takes_reason = False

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

    def cancel_requests(self, call_id: str | None = None) -> None:
        """All, or one call's. An agent withdraws none, and may ask no more while one is open."""
        for each in [each for each in self.link.early if call_id in (None, each)]:
            self.cancel_request(self.link.early.pop(each)[0])
        for name, request in list(self.link.requests.items()):
            if call_id in (None, request.about["call"]):
                self.cancel_request(request.about["id"])
                self.withdraw(name)

    def handle(self) -> OpaqueHandle:
        return OpaqueHandle(self.link.agent, self.link.id)

    def capabilities(self) -> Capabilities:
        offer = self.link.offer
        return Capabilities(
            steer=False,
            compact=offer.compacts,
            images=offer.images,
            questions=False,
            resume=offer.loads or offer.resumes,
            fork="whole" if offer.forks else "no",
        )
