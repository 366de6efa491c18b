"""The state, events and inputs of calls of the host's tools."""

from __future__ import annotations

from typing import Any

from moorage.events.model.base import Value
from moorage.events.model.effects import Effect


class ToolReturned(Value, frozen=True, tag="tool_returned"):
    key: str
    text: str
    failed: bool = False


class CallOpened(Value, frozen=True, tag="call.opened"):
    """A call that the agent repeats has the same `key`."""

    key: str
    request: str
    tool: str
    arguments: Any = None


class CallAnswered(Value, frozen=True, tag="call.answered"):
    """With `kept`, a repeat gets this answer too."""

    key: str
    text: str
    failed: bool = False
    kept: bool = False


class CallLeft(Value, frozen=True, tag="call.left"):
    """The agent has its answer, or no longer waits for one."""

    request: str


CallEvent = CallOpened | CallAnswered | CallLeft


class OpenCall(Value, frozen=True):
    key: str
    tool: str
    arguments: Any
    opened_at: int
    requests: tuple[str, ...]


class OwedReply(Value, frozen=True):
    request: str
    text: str
    failed: bool


class Calls(Value, frozen=True):
    open: tuple[OpenCall, ...] = ()
    replies: tuple[OwedReply, ...] = ()
    results: tuple[tuple[str, str], ...] = ()  # by key, of the latest that changed something
    just_compacted: bool = False

    def find(self, key: str) -> OpenCall | None:
        return next((call for call in self.open if call.key == key), None)


class RunTool(Effect, frozen=True):
    """Its id is the call's key."""

    tool: str
    arguments: Any
    opened_at: int
