"""A session's state, slice by slice. It holds only what is open; the rest is in the journal."""

from __future__ import annotations

from typing import Literal

import msgspec

from moorage.events.facts import Certainty, Hold, OperationKind, Stage, StopReason
from moorage.events.inputs import Identity
from moorage.events.shapes import (
    Approval,
    Block,
    Capabilities,
    Choice,
    ContextCommand,
    ContextUse,
    Flag,
    Model,
    Options,
    ProviderHandle,
    Question,
    Turn,
    Usage,
)

# Raise this when these structs or their folding change: older snapshots are then ignored.
STATE_VERSION = 1


class _Slice(msgspec.Struct, frozen=True, omit_defaults=True):
    pass


class Record(_Slice, frozen=True):
    identity: Identity | None = None
    handle: ProviderHandle | None = None
    adopting: ProviderHandle | None = None  # what a session that is being made is to resume
    mark: str | None = None
    cleared: tuple[str, ...] = ()  # the ids of its latest earlier conversations
    capabilities: Capabilities | None = None
    title: str | None = None
    preview: str = ""
    archived: bool = False
    hold: Hold | None = None
    deleting: bool = False
    erased: bool = False
    created_at: int = 0
    updated_at: int = 0
    models: tuple[Model, ...] = ()
    default: Choice = Choice("")
    model: str | None = None
    effort: str | None = None

    @property
    def can(self) -> Capabilities:
        return self.capabilities or Capabilities()

    @property
    def options(self) -> Options:
        model = self.model or self.default.model
        inherited = self.default.effort if model == self.default.model else None
        return Options(self.models, Choice(model, self.effort or inherited))


class Child(_Slice, frozen=True):
    fence: int = 0
    phase: Literal["none", "starting", "ready", "stopping", "unproved"] = "none"
    pid: int | None = None
    started_at: float | None = None
    background: bool = False
    awaited: bool = False
    stop_reason: StopReason | None = None
    error: str | None = None
    lasting: bool = False
    end_seen: bool = True
    failures: int = 0
    backoff_since: int | None = None


class Outgoing(_Slice, frozen=True):
    """A message that the agent has not been proved to hold. It travels under the id `lead`."""

    id: str
    blocks: tuple[Block, ...]
    queue: bool
    stage: Stage = "waiting"
    lead: str | None = None
    with_context: bool = False
    unknown: bool = False
    accepted: bool = False


class Attempt(_Slice, frozen=True):
    id: str
    message_ids: tuple[str, ...]
    steer_turn_id: str | None
    timed_out: bool = False


class Lookup(_Slice, frozen=True):
    id: str
    message_ids: tuple[str, ...]


class Delivery(_Slice, frozen=True):
    messages: tuple[Outgoing, ...] = ()
    attempt: Attempt | None = None
    lookup: Lookup | None = None
    context_delivered: bool = False
    busy_refusals: int = 0
    pauses: int = 0
    paused: bool = False


class OpenTurn(_Slice, frozen=True):
    item_id: str
    lifecycle: Turn
    certainty: Certainty
    steerable: bool = True
    interrupt: Literal["asked", "enforced"] | None = None
    usage: Usage | None = None
    streaming: tuple[str, ...] = ()
    answer: tuple[str, ...] = ()  # the trailing run of assistant messages
    early_items: tuple[str, ...] = ()  # written while the turn's id might still change

    @property
    def id(self) -> str:
        return self.lifecycle.turn_id


class Turns(_Slice, frozen=True):
    open: OpenTurn | None = None
    ended_ids: tuple[str, ...] = ()
    latest_item_id: str | None = None
    flags: tuple[Flag, ...] = ()
    refresh_id: str | None = None


class Work(_Slice, frozen=True):
    """A tool call that has not reported its end."""

    item_id: str
    turn_id: str | None
    is_command: bool
    abandoned: bool = False


class Prompt(_Slice, frozen=True):
    item_id: str
    turn_id: str | None
    request: str
    body: Approval | Question
    raised_at: int
    revision: int = 1


class OwedAnswer(_Slice, frozen=True):
    request: str
    option_id: str | None
    after_message_id: str | None


class Prompts(_Slice, frozen=True):
    open: tuple[Prompt, ...] = ()
    answers: tuple[OwedAnswer, ...] = ()


class OpenCommand(_Slice, frozen=True):
    operation_id: str
    command: ContextCommand
    phase: Literal["queued", "running", "done"] = "queued"


class Context(_Slice, frozen=True):
    total: Usage = Usage()
    reported: Usage = Usage()
    reported_by_this_child: bool = False
    use: ContextUse | None = None
    command: OpenCommand | None = None
    compaction_overdue: bool = False


class Import(_Slice, frozen=True):
    id: str
    handle: ProviderHandle
    path: str | None
    operation_id: str | None
    added: int = 0
    share: float = 0


class Past(_Slice, frozen=True):
    reading: Import | None = None
    handed_off: bool = False


class OpenOperation(_Slice, frozen=True):
    id: str
    kind: OperationKind
    fence: int


class State(_Slice, frozen=True):
    position: int = 0
    active_at: int = 0  # the time of the last commit, restarts of the host aside
    record: Record = Record()
    child: Child = Child()
    delivery: Delivery = Delivery()
    turns: Turns = Turns()
    work: tuple[Work, ...] = ()
    prompts: Prompts = Prompts()
    context: Context = Context()
    past: Past = Past()
    operations: tuple[OpenOperation, ...] = ()

    @property
    def identity(self) -> Identity:
        assert self.record.identity is not None, "the session has not been created"
        return self.record.identity

    @property
    def exists(self) -> bool:
        """To clients a session exists once it has a conversation, opened or imported."""
        return self.record.handle is not None and not self.record.erased

    @property
    def has_live_work(self) -> bool:
        return bool(self.work) or self.child.background

    def outgoing(self, *stages: Stage) -> tuple[Outgoing, ...]:
        return tuple(message for message in self.delivery.messages if message.stage in stages)

    @property
    def undelivered(self) -> tuple[Outgoing, ...]:
        return self.outgoing("waiting", "sent", "steered", "doubtful")
