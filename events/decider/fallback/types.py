"""The state, events and effects of falling back."""

from __future__ import annotations

from moorage.events.model.base import Value
from moorage.events.model.effects import Effect, Result
from moorage.events.model.fallbacks import Fallback, Stint
from moorage.events.model.identity import Identity
from moorage.events.model.places import AccountHome
from moorage.events.model.settings import Sandbox, Settings


class Successor(Value, frozen=True):
    """The next agent, as it is on the session's machine."""

    agent: str
    provider: str
    account_home: AccountHome
    settings: Settings
    held_to: Sandbox | None
    model: str | None


class FallbacksNamed(Value, frozen=True, tag="fallback.named"):
    fallbacks: tuple[Fallback, ...]


class FallbackBegan(Value, frozen=True, tag="fallback.began"):
    fallback_id: str
    reason: str


class FallbackFailed(Value, frozen=True, tag="fallback.failed"):
    item_id: str
    agent: str
    cause: str


class AgentReplaced(Value, frozen=True, tag="fallback.agent_replaced"):
    item_id: str
    before: Stint
    by: Successor
    digest: str


FallbackEvent = FallbacksNamed | FallbackBegan | FallbackFailed | AgentReplaced


class Succession(Value, frozen=True):
    """`turns` and `faults`, those in a row, are the present agent's. It is told the `digest`."""

    left: tuple[Fallback, ...] = ()
    due: FallbackBegan | None = None
    stints: tuple[Stint, ...] = ()
    turns: int = 0
    faults: int = 0
    digest: str | None = None


class FindSuccessor(Effect, frozen=True):
    identity: Identity
    wanted: Fallback


class SuccessorFound(Result, frozen=True, tag="successor_found"):
    successor: Successor | None
    digest: str = ""
    error: str | None = None
