"""The state of one link to Claude Code, and the means to act on it during one step."""

from __future__ import annotations

import uuid
from typing import Literal

from moorage.actors.codecs.claude_usage import Counts
from moorage.actors.codecs.conversation import Conversation, ConversationWire
from moorage.actors.codecs.wire import Json, LinkState, digest, joined_id, keep_newest
from moorage.events.model.conversation import ClaudeHandle, Model, conversation_id
from moorage.events.model.effects import Deliver, LookUp, Open, ReadStatus
from moorage.events.model.identity import Identity
from moorage.events.model.items import ContextCommand, TurnError
from moorage.events.model.usage import Usage

MAX_OPEN_CONTROLS = 256
STEM_CHARS = 24


class Control(LinkState):
    """A request of ours that awaits its reply."""

    kind: Literal["initialize", "settings", "model", "effort", "ping"]
    read: ReadStatus | None = None


class Sent(LinkState):
    """A message that Claude Code has not started on."""

    attempt_id: str
    message_id: str
    is_steer: bool


class Command(LinkState):
    kind: ContextCommand
    uuid: str
    started: bool = False
    compacted: bool = False


class Link(Conversation):
    controls_made: int = 0
    controls: dict[str, Control] = {}
    models: list[tuple[str | None, Model]] = []  # each with the name that the API knows it by
    is_sandboxed: bool = False
    allows_network: bool = False
    model: str | None = None
    effort: str | None = None
    held: Deliver | None = None  # until the model and the effort are set
    sent: dict[str, Sent] = {}
    lookup: LookUp | None = None
    command: Command | None = None
    leaf: str | None = None
    api_message_id: str | None = None
    block_id: str | None = None  # of the text that is streaming
    request_usage: Json = {}
    request_model: str | None = None
    aliases: dict[str, str] = {}  # of models
    ahead: dict[str, Counts] = {}  # by model: charged, and in no result yet
    knows_price: dict[str, bool] = {}  # by model
    requests_charged: list[str] = []  # the latest of sub-agents
    counted: Usage = Usage()  # since the last result
    context_tokens: int = 0
    window: int | None = None
    api_model: str = ""
    error_code: str | None = None
    tasks: dict[str, str | None] = {}  # in the background, with the turn that started each
    subagents: list[str] = []  # those of the tasks
    blocked: TurnError | None = None  # the latest message, by a hook
    awaited: bool = False  # from the start of a sub-agent until Claude Code says that it is idle


class Wire(ConversationWire[Link]):
    provider = "claude"
    has_own_sandbox = True

    def control(self, subtype: str, fields: Json, expecting: Control | None = None) -> None:
        link = self.link
        link.controls_made += 1
        name = f"{subtype}-{link.controls_made}"
        if expecting:
            link.controls[name] = expecting
            keep_newest(link.controls, MAX_OPEN_CONTROLS)
        request = {"subtype": subtype} | fields
        self.write({"type": "control_request", "request_id": name, "request": request})

    def respond(self, request_id: str, response: Json) -> None:
        body = {"subtype": "success", "request_id": request_id, "response": response}
        self.write({"type": "control_response", "response": body})

    def refuse(self, request_id: str, why: str) -> None:
        body = {"subtype": "error", "request_id": request_id, "error": why}
        self.write({"type": "control_response", "response": body})

    def item_id(self, own_uuid: str) -> str:
        return joined_id("claude", self.link.id, own_uuid)

    def handle(self) -> ClaudeHandle:
        return ClaudeHandle(self.link.id, self.link.leaf)


def uuid_of(name: str, attempt_id: str = "") -> str:
    """Its first `STEM_CHARS` are the same for every attempt.

    The rest must differ: Claude Code drops a uuid that it has seen, even if it never ran it.
    """
    return str(uuid.UUID(digest(name)[:20] + digest(attempt_id)[:12], version=4))


def own_id(opening: Open) -> str:
    if opening.handle:
        return conversation_id(opening.handle)
    return uuid_of(opening.identity.epoch + (opening.id if opening.branch else ""))


def permission_mode(identity: Identity) -> str:
    """Always named, since the user's own settings could make it one that never asks."""
    if identity.is_reviewer:
        return "dontAsk"
    return "acceptEdits" if identity.settings.sandbox.mode == "workspace-write" else "manual"
