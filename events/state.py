"""A session's state, slice by slice. It holds only what is open; the rest is in the journal."""

from __future__ import annotations

from typing import Any, Literal

import msgspec

from moorage.events.facts import (
    Certainty,
    Hold,
    Lapse,
    OperationKind,
    RecoveryStep,
    Stage,
    StopReason,
)
from moorage.events.inputs import Copy, HostDefaults, Identity
from moorage.events.observations import Limit
from moorage.events.reviews import Assignment, Held, Seen, Subject, Terms
from moorage.events.shapes import (
    Approval,
    Block,
    Branch,
    Capabilities,
    Choice,
    ContextCommand,
    ContextUse,
    Delay,
    Flag,
    ForkPoint,
    Goal,
    Model,
    Options,
    ProviderHandle,
    Question,
    Review,
    Settings,
    SettingsPatch,
    Turn,
    TurnError,
    Usage,
)

# Raise this when these structs or their folding change: older snapshots are then ignored.
STATE_VERSION = 4


class _Slice(msgspec.Struct, frozen=True, omit_defaults=True):
    pass


class Record(_Slice, frozen=True):
    identity: Identity | None = None
    handle: ProviderHandle | None = None
    adopting: ProviderHandle | None = None  # what a session that is being made is to resume
    branch: Branch | None = None
    point: ForkPoint | None = None  # where a fork of it would start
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
    had_to_wait: bool = False  # for its first agent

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
    stopping_subagents: str | None = None  # the id of that request
    stop_reason: StopReason | None = None
    error: str | None = None
    lasting: bool = False
    end_seen: bool = True
    failures: int = 0
    backoff_since: int | None = None
    delay: Delay | None = None

    @property
    def process(self) -> tuple[int, float] | None:
        """Its id and start time, while it runs."""
        is_running = self.phase == "ready"
        return (self.pid, self.started_at) if is_running and self.pid and self.started_at else None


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
    lapses: Lapse | None = None
    lapsed: bool = False
    code_review: bool = False
    tool: str | None = None  # with which another agent sent it

    @property
    def goes_alone(self) -> bool:
        return self.code_review or self.tool is not None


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
    in_turn: bool = False
    failure: str | None = None  # the first since a message last found the session idle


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
    unbroken_chars: int = 0  # of text since the last tool call

    @property
    def id(self) -> str:
        return self.lifecycle.turn_id


class Turns(_Slice, frozen=True):
    open: OpenTurn | None = None
    ended_ids: tuple[str, ...] = ()
    latest_item_id: str | None = None
    flags: tuple[Flag, ...] = ()
    refresh_id: str | None = None
    has_output: bool = False  # the agent has said or done something in this conversation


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
    asked_revision: int = 1  # the later ones only tell how its review went
    terms: Terms | None = None

    @property
    def review(self) -> Review | None:
        return self.body.review if isinstance(self.body, Approval) else None

    @property
    def needs_person(self) -> bool:
        return self.review is None or self.review.status != "inProgress"

    @property
    def blocks(self) -> bool:
        return isinstance(self.body, Approval) or self.body.blocking


class OwedAnswer(_Slice, frozen=True):
    request: str
    option_id: str | None
    after_message_id: str | None
    reason: str | None = None


class Prompts(_Slice, frozen=True):
    open: tuple[Prompt, ...] = ()
    answers: tuple[OwedAnswer, ...] = ()

    def find(self, item_id: str) -> Prompt | None:
        return next((prompt for prompt in self.open if prompt.item_id == item_id), None)

    @property
    def for_people(self) -> tuple[Prompt, ...]:
        return tuple(prompt for prompt in self.open if prompt.needs_person)

    @property
    def blocking(self) -> tuple[Prompt, ...]:
        return tuple(prompt for prompt in self.open if prompt.blocks)


class OpenReview(_Slice, frozen=True):
    """It is being prepared, or has an `assignment`, or waits for `delay_ms` before the next."""

    id: str
    subject: Subject | None
    opened_at: int
    shown: Review = Review("inProgress", 0)
    assignment: Assignment | None = None
    delay_ms: int | None = None
    news: int = 0  # clients' messages since the latest attempt began
    usage: Usage = Usage()


class Standing(_Slice, frozen=True):
    """The reviewer that is reused. `point` is the end of its last review that counted."""

    id: str
    basis: str
    point: ForkPoint | None = None
    seen: Seen = Seen()
    abandoned: str | None = None  # an attempt that it has yet to be told to drop


class Guardian(_Slice, frozen=True):
    reviews: tuple[OpenReview, ...] = ()
    standing: Standing | None = None
    held: tuple[str, ...] = ()

    def find(self, review_id: str) -> OpenReview | None:
        return next((review for review in self.reviews if review.id == review_id), None)

    @property
    def is_engaged(self) -> bool:
        return bool(self.reviews or self.held)


class Denial(_Slice, frozen=True):
    item_id: str
    review: Review
    key: str
    action: str


class Denials(_Slice, frozen=True):
    kept: tuple[Denial, ...] = ()  # the latest, while they can be overridden or an override used
    recent: tuple[bool, ...] = ()  # whether each of the turn's latest reviews was one
    tripped: bool = False
    error: TurnError | None = None
    carries_on: bool = False  # the turn that is starting only brings the reason for a denial


class Duty(_Slice, frozen=True):
    """A reviewer's side of its latest attempt, which has `ended` in a `turn` or for a `cause`."""

    attempt_id: str
    action: Held | None = None
    phase: Literal["queued", "sent", "ended"] = "queued"
    turn: Turn | None = None
    cause: str | None = None
    worn: bool = False
    unfit: bool = False  # another start would fail in the same way


class OpenCommand(_Slice, frozen=True):
    operation_id: str
    command: ContextCommand
    phase: Literal["queued", "running", "done"] = "queued"
    then: str | None = None  # empty once a client has stopped the agent that asked for it


class Context(_Slice, frozen=True):
    total: Usage = Usage()
    reported: Usage = Usage()
    reported_by_this_child: bool = False
    reported_at_point: Usage = Usage()
    inherited: Usage | None = None  # what the next child's conversation starts with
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
    copy: Copy | None = None


class Past(_Slice, frozen=True):
    reading: Import | None = None
    handed_off: bool = False


class Check(_Slice, frozen=True):
    id: str
    call_key: str
    began_at: int


class Setback(_Slice, frozen=True):
    """How the goal's last turn went wrong."""

    reason: str
    at: int
    limit: Limit | None = None


class Pursuit(_Slice, frozen=True):
    """A goal, whose time has been counted up to `counted_at`.

    `allowance` is what was left, as it began, of the budget that a person last set.
    """

    goal: Goal
    counted_at: int
    active_ms: int = 0
    charging: bool = False
    owes_wrap_up: bool = False
    setback: Setback | None = None
    check: Check | None = None
    untold: str | None = None
    continuing: bool = False  # the open turn is a continuation
    idle_turns: int = 0
    calls: tuple[str, ...] = ()  # digests of the open turn's, each with its result
    earlier_calls: tuple[str, ...] = ()
    succeeded: bool = False
    allowance: int | None = None
    faults: int = 0  # passing ones in a row
    has_subagents: bool = False
    is_unchecked: bool = False  # something may have changed since its check began


class Goals(_Slice, frozen=True):
    current: Pursuit | None = None
    held: tuple[tuple[str, str], ...] = ()  # operations that await their answer, with their kind

    @property
    def goal(self) -> Goal | None:
        return self.current.goal if self.current else None

    @property
    def is_active(self) -> bool:
        return self.current is not None and self.current.goal.status == "active"


class Binding(_Slice, frozen=True):
    """The settings that an agent takes only when it opens a conversation, as digests."""

    instructions: str | None = None
    command_env: str | None = None
    model_provider: str | None = None
    permissions: str = ""


class Recovery(_Slice, frozen=True):
    """`paused_goal` is the `updated_at` of the goal that it has paused."""

    id: str
    step: RecoveryStep
    own: Binding
    target: Binding
    settings: Settings | None = None
    waits_for: str | None = None
    steps: int = 0
    was_active: bool = False
    paused_goal: int | None = None
    handle: ProviderHandle | None = None
    succeeded: bool | None = None  # of the operation


class Bindings(_Slice, frozen=True):
    own: Binding = Binding()
    defaults: HostDefaults = HostDefaults()
    opening: Binding | None = None  # what the child is being given
    bound: Binding | None = None
    acknowledged: str | None = None  # the instructions that the conversation's history has
    is_blank: bool = True  # the conversation has no history
    rebinds: bool = False
    queue: tuple[tuple[str, SettingsPatch], ...] = ()
    recovery: Recovery | None = None


class OpenCall(_Slice, frozen=True):
    key: str
    tool: str
    arguments: Any
    opened_at: int
    requests: tuple[str, ...]


class OwedReply(_Slice, frozen=True):
    request: str
    text: str
    failed: bool


class Calls(_Slice, frozen=True):
    open: tuple[OpenCall, ...] = ()
    replies: tuple[OwedReply, ...] = ()
    results: tuple[tuple[str, str], ...] = ()  # by key, of the latest that changed something
    just_compacted: bool = False

    def find(self, key: str) -> OpenCall | None:
        return next((call for call in self.open if call.key == key), None)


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
    guardian: Guardian = Guardian()
    denials: Denials = Denials()
    goals: Goals = Goals()
    bindings: Bindings = Bindings()
    calls: Calls = Calls()
    duty: Duty | None = None  # while it is a reviewer that its parent holds
    operations: tuple[OpenOperation, ...] = ()

    @property
    def identity(self) -> Identity:
        assert self.record.identity is not None, "the session has not been created"
        return self.record.identity

    @property
    def exists(self) -> bool:
        """To clients a session exists once it has a conversation, or has had to wait for one."""
        record = self.record
        return (record.handle is not None or record.had_to_wait) and not record.erased

    @property
    def has_live_work(self) -> bool:
        return bool(self.work) or self.child.background

    def outgoing(self, *stages: Stage) -> tuple[Outgoing, ...]:
        return tuple(message for message in self.delivery.messages if message.stage in stages)

    @property
    def undelivered(self) -> tuple[Outgoing, ...]:
        return self.outgoing("waiting", "sent", "steered", "doubtful")
