"""The events of the log. Tags and fields are the stored format: a new field needs a default."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Literal

import msgspec

from moorage.events.inputs import Copy, HostDefaults, Identity, Input, Operation, Outage
from moorage.events.model.observations import Limit
from moorage.events.model.refusals import Refusal
from moorage.events.model.reviews import Assignment, Held, Subject, Terms
from moorage.events.model.shapes import (
    Approval,
    Block,
    Bounded,
    Branch,
    Capabilities,
    Choice,
    ContextCommand,
    ContextReset,
    ContextUse,
    Delay,
    Delegation,
    Flag,
    ForkPoint,
    Goal,
    ImportReport,
    Message,
    Model,
    OptionKey,
    Origin,
    PastItem,
    Phase,
    ProviderHandle,
    Question,
    Resolution,
    Review,
    Role,
    Settings,
    SettingsPatch,
    Status,
    ToolCall,
    Turn,
    TurnError,
    Usage,
    Workplace,
)

# Raise this when a decider would answer a recorded input differently.
RULES_VERSION = 2

StopReason = Literal["takeover", "close", "shutdown", "unload", "cancel", "fault", "rebind"]
Lapse = Literal["cut_short", "turn_end"]
RecoveryStep = Literal["launch", "inspect", "quiesce", "detach", "resume", "acknowledge", "operate"]
Hold = Literal["closing", "closed", "shutdown"]
OperationKind = Literal["create", "ensure", "send", "other"]


class _Fact(msgspec.Struct, frozen=True, omit_defaults=True):
    pass


class SessionCreated(_Fact, frozen=True, tag="session.created"):
    identity: Identity


class TitleSet(_Fact, frozen=True, tag="session.title_set"):
    title: str | None


class OptionSet(_Fact, frozen=True, tag="session.option_set"):
    key: OptionKey
    value: str | None


class ArchivedSet(_Fact, frozen=True, tag="session.archived_set"):
    archived: bool


class HoldSet(_Fact, frozen=True, tag="session.hold_set"):
    """While a session is held, no child is started for it."""

    hold: Hold | None


class EpochChanged(_Fact, frozen=True, tag="session.epoch_changed"):
    epoch: str


class BranchChosen(_Fact, frozen=True, tag="session.branch_chosen"):
    """The next child opens this in place of the session's conversation."""

    branch: Branch


class HostReturned(_Fact, frozen=True, tag="session.host_returned"):
    """A new actor found a child on record."""

    after: Outage


class DeletionRequested(_Fact, frozen=True, tag="session.deletion_requested"):
    pass


class SpentOperation(_Fact, frozen=True):
    operation: Operation
    arrived_at: int


class SessionErased(_Fact, frozen=True, tag="session.erased"):
    """The tombstone. The store fills in the operations, so that none can be done again."""

    operations: tuple[SpentOperation, ...] = ()


class ChildLaunched(_Fact, frozen=True, tag="child.launched"):
    fence: int


class ChildDelayed(_Fact, frozen=True, tag="child.delayed"):
    delay: Delay | None


class ChildPlaced(_Fact, frozen=True, tag="child.placed"):
    workplace: Workplace


class ChildSpawned(_Fact, frozen=True, tag="child.spawned"):
    pid: int
    started_at: float


class ChildReady(_Fact, frozen=True, tag="child.ready"):
    handle: ProviderHandle
    models: tuple[Model, ...] | None  # None: the same as before
    default: Choice
    capabilities: Capabilities = Capabilities()


class CapabilitiesChanged(_Fact, frozen=True, tag="child.capabilities_changed"):
    capabilities: Capabilities


class ConversationMarked(_Fact, frozen=True, tag="child.conversation_marked"):
    handle: ProviderHandle
    mark: str | None


class BackgroundChanged(_Fact, frozen=True, tag="child.background_changed"):
    live: bool
    awaited: bool


class SubagentsStopRequested(_Fact, frozen=True, tag="child.subagents_stop_requested"):
    request_id: str


class ChildStopRequested(_Fact, frozen=True, tag="child.stop_requested"):
    reason: StopReason
    cause: str | None = None
    lasting: bool = False


class ChildUnproved(_Fact, frozen=True, tag="child.unproved"):
    cause: str


class ChildEnded(_Fact, frozen=True, tag="child.ended"):
    error: str | None
    seen: bool = True
    lasting: bool = False


class BackoffElapsed(_Fact, frozen=True, tag="child.backoff_elapsed"):
    pass


class RestartsAbandoned(_Fact, frozen=True, tag="child.restarts_abandoned"):
    pass


class MessageQueued(_Fact, frozen=True, tag="message.queued"):
    """One that `lapses` is dropped if the turn ends, or is cut short, before the agent has it."""

    message_id: str
    blocks: tuple[Block, ...]
    queue: bool
    fence: int
    fingerprint: str
    origin: Origin | None = None
    lapses: Lapse | None = None
    code_review: bool = False
    delegation: Delegation | None = None


class AttemptBegan(_Fact, frozen=True, tag="delivery.attempt_began"):
    attempt_id: str
    message_ids: tuple[str, ...]
    fence: int
    steer_turn_id: str | None = None
    with_context: bool = False


class AttemptTimedOut(_Fact, frozen=True, tag="delivery.attempt_timed_out"):
    pass


class AttemptEnded(_Fact, frozen=True, tag="delivery.attempt_ended"):
    busy: bool = False


class DeliveryResumed(_Fact, frozen=True, tag="delivery.resumed"):
    pass


class LookupBegan(_Fact, frozen=True, tag="delivery.lookup_began"):
    lookup_id: str
    message_ids: tuple[str, ...]


class LookupEnded(_Fact, frozen=True, tag="delivery.lookup_ended"):
    pass


Stage = Literal["waiting", "sent", "steered", "doubtful", "unconfirmed", "unsaved", "saved"]


class MessagesMoved(_Fact, frozen=True, tag="message.moved"):
    """`shown` is the submission's new state, where clients should see a change."""

    message_ids: tuple[str, ...]
    stage: Stage
    shown: Literal["pending", "unknown"] | None = None
    recovered: bool = False


class MessagesAccepted(_Fact, frozen=True, tag="message.accepted"):
    message_ids: tuple[str, ...]
    provider_item_id: str
    turn_id: str | None
    recovered: bool = False
    unsaved: bool = False


class MessagesRejected(_Fact, frozen=True, tag="message.rejected"):
    message_ids: tuple[str, ...]
    reason: str


# promised: a start's reply named the turn. confirmed: the agent said that it runs.
# inferred: its items imply it. unnamed: the same, under an id that the host made up.
Certainty = Literal["promised", "confirmed", "inferred", "unnamed"]


class TurnStarted(_Fact, frozen=True, tag="turn.started"):
    item_id: str
    turn: Turn
    certainty: Certainty


class TurnConfirmed(_Fact, frozen=True, tag="turn.confirmed"):
    pass


class TurnIdentified(_Fact, frozen=True, tag="turn.identified"):
    """The turn's id or opening message became known; `item_ids` are those to relabel."""

    item_id: str
    turn: Turn
    item_ids: tuple[str, ...]


class InterruptRequested(_Fact, frozen=True, tag="turn.interrupt_requested"):
    enforced: bool


class SteeringRefused(_Fact, frozen=True, tag="turn.steering_refused"):
    pass


class FlagsChanged(_Fact, frozen=True, tag="turn.flags_changed"):
    flags: tuple[Flag, ...]


class RefreshSet(_Fact, frozen=True, tag="turn.refresh_set"):
    read_id: str | None


class TurnEnded(_Fact, frozen=True, tag="turn.ended"):
    """The text of `turn.final` is left empty here: readers join it from its items."""

    item_id: str
    turn: Turn
    limit: Limit | None = None


class TextAppended(_Fact, frozen=True, tag="text.appended"):
    item_id: str
    turn_id: str | None
    role: Role
    text: str
    phase: Phase | None = None


class MessageWritten(_Fact, frozen=True, tag="text.written"):
    """With `streamed`, the text appended so far stands, and `body` holds the rest."""

    item_id: str
    turn_id: str | None
    body: Message
    streamed: bool = False
    was: str | None = None


class ToolWritten(_Fact, frozen=True, tag="tool.written"):
    item_id: str
    turn_id: str | None
    body: ToolCall
    first: bool = False


class OutputAppended(_Fact, frozen=True, tag="tool.output_appended"):
    item_id: str
    text: str


class ToolAbandoned(_Fact, frozen=True, tag="tool.abandoned"):
    """Its turn or child ended first. With `lives_on`, its process may still be at work."""

    item_id: str
    lives_on: bool = False


class NoteWritten(_Fact, frozen=True, tag="note.written"):
    item_id: str
    turn_id: str | None
    body: Status


class PromptRaised(_Fact, frozen=True, tag="prompt.raised"):
    item_id: str
    turn_id: str | None
    request: str
    body: Approval | Question
    terms: Terms | None = None  # if it is for the Guardian


class PromptSettled(_Fact, frozen=True, tag="prompt.settled"):
    """A denial carries its `reason`, or else follows the message that `after_message_id` names.

    With `refused`, the agent is told no although the prompt was cancelled.
    """

    item_id: str
    resolution: Resolution
    after_message_id: str | None = None
    tool_item_id: str | None = None
    reason: str | None = None
    refused: bool = False


class AnswerHandedOver(_Fact, frozen=True, tag="prompt.answer_handed_over"):
    request: str


class UsageCounted(_Fact, frozen=True, tag="context.usage_counted"):
    added: Usage
    reported: Usage
    context: ContextUse | None


class CommandQueued(_Fact, frozen=True, tag="context.command_queued"):
    """With `then`, the agent asked for it, and is told that afterwards. It is no operation."""

    operation_id: str
    command: ContextCommand
    then: str | None = None


class CommandBegan(_Fact, frozen=True, tag="context.command_began"):
    pass


class CommandEnded(_Fact, frozen=True, tag="context.command_ended"):
    overdue: bool = False


class ContextWasReset(_Fact, frozen=True, tag="context.reset"):
    item_id: str
    turn_id: str | None
    reset: ContextReset
    handle: ProviderHandle | None = None


class ImportQueued(_Fact, frozen=True, tag="past.import_queued"):
    import_id: str
    handle: ProviderHandle
    path: str | None = None
    operation_id: str | None = None
    copy: Copy | None = None


class PastImported(_Fact, frozen=True, tag="past.imported"):
    entries: tuple[PastItem, ...]
    added: int
    share: float = 1


class ImportEnded(_Fact, frozen=True, tag="past.import_ended"):
    """With `adopted`, a new session now stands for the conversation, with no child yet."""

    report: ImportReport
    error: str | None = None
    usage: Usage | None = None
    adopted: bool = False


class HandedOff(_Fact, frozen=True, tag="past.handed_off"):
    pass


class ItemsRecorded(_Fact, frozen=True, tag="past.items_recorded"):
    """`outputs` are for calls, by item id."""

    entries: tuple[PastItem, ...]
    outputs: tuple[tuple[str, Bounded], ...] = ()


class ReviewOpened(_Fact, frozen=True, tag="review.opened"):
    """With no `subject`, it is of the approval whose item id is `review_id`."""

    review_id: str
    subject: Subject | None = None


class ReviewAttempted(_Fact, frozen=True, tag="review.attempted"):
    """Unless its reviewer is the `standing` one, that serves this attempt alone."""

    review_id: str
    review: Review
    assignment: Assignment
    standing: bool


class ReviewPaused(_Fact, frozen=True, tag="review.paused"):
    review_id: str
    cause: str
    delay_ms: int
    usage: Usage


class ReviewResumed(_Fact, frozen=True, tag="review.resumed"):
    review_id: str


class ReviewEnded(_Fact, frozen=True, tag="review.ended"):
    """`usage` is that of all its attempts. `point` is where its reviewer gave the verdict."""

    review_id: str
    review: Review
    usage: Usage
    cause: str | None = None
    point: ForkPoint | None = None
    direct: bool = False


RetiredWhy = Literal["changed", "worn", "cleared", "unloaded"]


class ReviewerRetired(_Fact, frozen=True, tag="review.reviewer_retired"):
    """It is no longer the standing one, and is released once no review uses it."""

    reviewer_id: str
    why: RetiredWhy


class ReviewerDismissed(_Fact, frozen=True, tag="review.reviewer_dismissed"):
    """It has dropped an attempt or, with `released`, is no longer held."""

    reviewer_id: str
    released: bool


class DenialCounted(_Fact, frozen=True, tag="review.denial_counted"):
    item_id: str
    review: Review
    key: str
    action: str


class BreakerTripped(_Fact, frozen=True, tag="review.breaker_tripped"):
    error: TurnError | None


class DenialOverridden(_Fact, frozen=True, tag="review.denial_overridden"):
    item_id: str
    review: Review


class OverrideUsed(_Fact, frozen=True, tag="review.override_used"):
    """The denial of `item_id` was overridden, and the agent has asked again."""

    item_id: str


class DutyBegan(_Fact, frozen=True, tag="duty.began"):
    attempt_id: str
    held: Held | None = None


class DutyDropped(_Fact, frozen=True, tag="duty.dropped"):
    pass


class DutyReleased(_Fact, frozen=True, tag="duty.released"):
    pass


class GoalChanged(_Fact, frozen=True, tag="goal.changed"):
    """With no `item_id`, nothing changed but that a client has had the last word."""

    item_id: str | None
    goal: Goal | None
    by: Literal["client", "agent", "host", "recovery"]


class GoalClockSet(_Fact, frozen=True, tag="goal.clock_set"):
    """No host is known to have run since `until`."""

    until: int


class GoalRetryDue(_Fact, frozen=True, tag="goal.retry_due"):
    pass


class GoalAnswerHeld(_Fact, frozen=True, tag="goal.answer_held"):
    """A change is answered once it is known what became of the continuation under way."""

    operation_id: str
    change: str


class CheckBegan(_Fact, frozen=True, tag="goal.check_began"):
    """With no `call_key`, it is to see whether a goal that is complete has stayed so."""

    check_id: str
    call_key: str


class CheckEnded(_Fact, frozen=True, tag="goal.check_ended"):
    """`untold` is its failure, if the agent no longer waits to hear of it."""

    exit_code: int | None
    untold: str | None = None


class DefaultsChanged(_Fact, frozen=True, tag="settings.defaults_changed"):
    defaults: HostDefaults


class ConfigureQueued(_Fact, frozen=True, tag="settings.change_queued"):
    operation_id: str
    patch: SettingsPatch


class SettingsChanged(_Fact, frozen=True, tag="settings.changed"):
    settings: Settings


class RecoveryBegan(_Fact, frozen=True, tag="settings.recovery_began"):
    """For the first change in the queue, or else for the message or command `waits_for`."""

    recovery_id: str
    step: RecoveryStep
    settings: Settings | None = None
    waits_for: str | None = None


class RecoveryStepped(_Fact, frozen=True, tag="settings.recovery_stepped"):
    step: RecoveryStep
    handle: ProviderHandle | None = None


class RecoveryEnded(_Fact, frozen=True, tag="settings.recovery_ended"):
    refusal: Refusal | None = None


class CallOpened(_Fact, frozen=True, tag="call.opened"):
    """A call that the agent repeats has the same `key`."""

    key: str
    request: str
    tool: str
    arguments: Any = None


class CallAnswered(_Fact, frozen=True, tag="call.answered"):
    """With `kept`, a repeat gets this answer too."""

    key: str
    text: str
    failed: bool = False
    kept: bool = False


class CallLeft(_Fact, frozen=True, tag="call.left"):
    """The agent has its answer, or no longer waits for one."""

    request: str


class OperationOpened(_Fact, frozen=True, tag="operation.opened"):
    operation: Operation
    kind: OperationKind
    fence: int


class OperationSettled(_Fact, frozen=True, tag="operation.settled"):
    """`value` is the result as JSON, where the decider knows it; else the store adds it."""

    operation_id: str
    value: Any = None
    refusal: Refusal | None = None


RecordEvent = (
    SessionCreated
    | TitleSet
    | OptionSet
    | ArchivedSet
    | HoldSet
    | EpochChanged
    | BranchChosen
    | HostReturned
    | DeletionRequested
    | SessionErased
)
ChildEvent = (
    ChildLaunched
    | ChildDelayed
    | ChildPlaced
    | ChildSpawned
    | ChildReady
    | CapabilitiesChanged
    | ConversationMarked
    | BackgroundChanged
    | SubagentsStopRequested
    | ChildStopRequested
    | ChildUnproved
    | ChildEnded
    | BackoffElapsed
    | RestartsAbandoned
)
DeliveryEvent = (
    MessageQueued
    | AttemptBegan
    | AttemptTimedOut
    | AttemptEnded
    | DeliveryResumed
    | LookupBegan
    | LookupEnded
    | MessagesMoved
    | MessagesAccepted
    | MessagesRejected
)
TurnEvent = (
    TurnStarted
    | TurnConfirmed
    | TurnIdentified
    | InterruptRequested
    | SteeringRefused
    | FlagsChanged
    | RefreshSet
    | TurnEnded
)
TranscriptEvent = (
    TextAppended | MessageWritten | ToolWritten | OutputAppended | ToolAbandoned | NoteWritten
)
PromptEvent = PromptRaised | PromptSettled | AnswerHandedOver
ContextEvent = UsageCounted | CommandQueued | CommandBegan | CommandEnded | ContextWasReset
PastEvent = ImportQueued | PastImported | ImportEnded | HandedOff | ItemsRecorded
ReviewEvent = (
    ReviewOpened
    | ReviewAttempted
    | ReviewPaused
    | ReviewResumed
    | ReviewEnded
    | ReviewerRetired
    | ReviewerDismissed
    | DenialCounted
    | BreakerTripped
    | DenialOverridden
    | OverrideUsed
)
GoalEvent = GoalChanged | GoalClockSet | GoalRetryDue | GoalAnswerHeld | CheckBegan | CheckEnded
SettingsEvent = (
    DefaultsChanged
    | ConfigureQueued
    | SettingsChanged
    | RecoveryBegan
    | RecoveryStepped
    | RecoveryEnded
)
CallEvent = CallOpened | CallAnswered | CallLeft
DutyEvent = DutyBegan | DutyDropped | DutyReleased
OperationEvent = OperationOpened | OperationSettled
Event = (
    RecordEvent
    | ChildEvent
    | DeliveryEvent
    | TurnEvent
    | TranscriptEvent
    | PromptEvent
    | ContextEvent
    | PastEvent
    | ReviewEvent
    | DutyEvent
    | GoalEvent
    | SettingsEvent
    | CallEvent
    | OperationEvent
)


def tag(event: Event) -> str:
    return str(event.__struct_config__.tag)


class Commit(msgspec.Struct, frozen=True):
    """One record of a session's log: an input, and what was decided about it."""

    position: int
    at: int
    rules: int
    input: Input
    events: tuple[Event, ...]


_APPENDING = {TextAppended, OutputAppended}


def only_append(events: Iterable[Event]) -> bool:
    return _APPENDING.issuperset(map(type, events))
