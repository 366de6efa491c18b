"""The state, events and inputs of the agent's context."""

from __future__ import annotations

from typing import Literal

from moorage.events.model.base import Value
from moorage.events.model.conversation import ProviderHandle
from moorage.events.model.items import ContextCommand, ContextReset
from moorage.events.model.operation import Once
from moorage.events.model.usage import ContextUse, Usage


class ResetContext(Once, frozen=True, tag="reset_context"):
    command: ContextCommand


class UsageCounted(Value, frozen=True, tag="context.usage_counted"):
    added: Usage
    reported: Usage
    context: ContextUse | None


class CommandQueued(Value, frozen=True, tag="context.command_queued"):
    """With `then`, the agent asked for it, and is told that afterwards. It is no operation."""

    operation_id: str
    command: ContextCommand
    then: str | None = None


class CommandBegan(Value, frozen=True, tag="context.command_began"):
    pass


class CommandEnded(Value, frozen=True, tag="context.command_ended"):
    overdue: bool = False


class ContextWasReset(Value, frozen=True, tag="context.reset"):
    item_id: str
    turn_id: str | None
    reset: ContextReset
    handle: ProviderHandle | None = None


ContextEvent = UsageCounted | CommandQueued | CommandBegan | CommandEnded | ContextWasReset


class OpenCommand(Value, frozen=True):
    operation_id: str
    command: ContextCommand
    phase: Literal["queued", "running", "done"] = "queued"
    then: str | None = None  # empty once a client has stopped the agent that asked for it


class Context(Value, frozen=True):
    total: Usage = Usage()
    reported: Usage = Usage()
    reported_by_this_child: bool = False
    reported_at_point: Usage = Usage()
    inherited: Usage | None = None  # what the next agent's conversation starts with
    use: ContextUse | None = None
    command: OpenCommand | None = None
    compaction_overdue: bool = False
