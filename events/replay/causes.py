"""Which earlier event each event follows from.

A commit holds the input that caused it. What caused that input is named by the ids in the events,
so it is worked out here and not stored again.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from moorage.events.decider.agent_process.types import (
    AgentEnded,
    AgentLaunched,
    AgentReady,
    AgentStopRequested,
    AgentUnproved,
    BackoffElapsed,
    ProcessEvent,
    RestartsAbandoned,
    SubagentsStopRequested,
)
from moorage.events.decider.approvals.types import (
    AnswerHandedOver,
    ApprovalEvent,
    PromptRaised,
    PromptSettled,
)
from moorage.events.decider.context.types import (
    CommandBegan,
    CommandEnded,
    CommandQueued,
    ContextWasReset,
    UsageCounted,
)
from moorage.events.decider.delivery.types import (
    AttemptBegan,
    AttemptTimedOut,
    DeliveryEvent,
    LookupBegan,
    LookupEnded,
    MessageQueued,
    MessagesAccepted,
    MessagesMoved,
    MessagesRejected,
)
from moorage.events.decider.goals.types import (
    CheckBegan,
    Checked,
    CheckEnded,
    GoalChanged,
    GoalEvent,
    GoalRetryDue,
)
from moorage.events.decider.guardian.types import (
    Assessed,
    BreakerTripped,
    DenialCounted,
    DenialOverridden,
    DutyBegan,
    OverrideUsed,
    ReviewAttempted,
    ReviewEnded,
    ReviewerDismissed,
    ReviewerRetired,
    ReviewEvent,
    ReviewOpened,
    ReviewPaused,
)
from moorage.events.decider.imports.types import ImportEnded, ImportQueued, PastImported
from moorage.events.decider.lifecycle.types import HoldSet, Restored
from moorage.events.decider.output.types import (
    NoteWritten,
    OutputAppended,
    OutputEvent,
    ToolAbandoned,
    ToolWritten,
)
from moorage.events.decider.schema import Command, Commit, Event
from moorage.events.decider.settings.types import (
    ConfigureQueued,
    DefaultsChanged,
    ReloadBegan,
    ReloadEnded,
    ReloadStepped,
    SettingsChanged,
    SettingsEvent,
)
from moorage.events.decider.tool_calls.types import CallAnswered, CallEvent, CallOpened
from moorage.events.decider.turns.types import (
    InterruptRequested,
    TurnEnded,
    TurnEvent,
    TurnIdentified,
    TurnStarted,
)
from moorage.events.model.operation import OperationOpened, OperationSettled

# Asked of each earlier event, latest first. None ends the search: the event had no other cause.
Test = Callable[[Event], bool | None]


def chain(latest_first: Iterable[Commit], index: int) -> Iterator[tuple[Commit, int]]:
    """The event at `index` of the first commit, its cause, the cause of that, and so on."""
    test: Test | None = None
    for commit in latest_first:
        for at in range(len(commit.events) - 1 if test else index, -1, -1):
            found = test is None or test(commit.events[at])
            if found is None:
                return
            if found:
                yield commit, at
                if (test := _cause(commit.events[at], commit)) is None:
                    return


def _latest(*kinds: type[Event], since: type[Event] | None = None) -> Test:
    return lambda e: None if type(e) is since else isinstance(e, kinds)


def _cause(event: Event, commit: Commit) -> Test | None:
    if isinstance(event, ProcessEvent):
        return _of_child(event)
    if isinstance(event, DeliveryEvent):
        return _of_delivery(event, commit)
    if isinstance(event, TurnEvent):
        return _of_turn(event, commit)
    if isinstance(event, OutputEvent | ApprovalEvent):
        return _of_item(event, commit)
    if isinstance(event, ReviewEvent):
        return _of_review(event)
    if isinstance(event, GoalEvent | SettingsEvent | CallEvent):
        return _of_pursuit(event, commit)
    match event:
        case OperationSettled(settled):
            return lambda e: isinstance(e, OperationOpened) and e.operation.id == settled
        case CommandBegan() | CommandEnded():
            return _latest(CommandQueued)
        case ContextWasReset(reset=reset) if reset.trigger == "manual":
            return _latest(CommandBegan)
        case ContextWasReset() | UsageCounted():
            return _open_turn()
        case PastImported() | ImportEnded():
            return _latest(ImportQueued)
        case HoldSet("closed"):
            return _latest(HoldSet)
    return None


def _open_turn() -> Test:
    return _latest(TurnStarted, since=TurnEnded)


def _calls_for_a_child(event: Event) -> bool:
    if isinstance(event, OperationOpened):
        return event.kind in ("create", "ensure")
    wants = MessageQueued | CommandQueued | GoalChanged | ReloadBegan
    return isinstance(event, wants | BackoffElapsed)


def _of_child(event: ProcessEvent) -> Test:
    match event:
        case AgentLaunched() | AgentStopRequested("takeover"):
            return _calls_for_a_child
        case AgentStopRequested("close" | "shutdown"):
            return _latest(HoldSet)
        case AgentStopRequested("cancel"):
            asked = _latest(SubagentsStopRequested)
            return lambda e: e == InterruptRequested(True) or asked(e)
        case SubagentsStopRequested():
            return _latest(NoteWritten, GoalChanged)
        case AgentStopRequested("rebind"):
            return _latest(ReloadBegan)
        case AgentStopRequested("unload"):
            return _latest(TurnEnded, AgentReady)
        case AgentStopRequested():
            return _latest(AttemptTimedOut, CommandEnded, AgentLaunched)
        case AgentEnded() | AgentUnproved():
            return _latest(AgentStopRequested, since=AgentLaunched)
        case BackoffElapsed() | RestartsAbandoned():
            return _latest(AgentEnded)
    return _latest(AgentLaunched)


def _ends_child(commit: Commit) -> bool:
    return any(isinstance(event, AgentEnded) for event in commit.events)


def _of_delivery(event: DeliveryEvent, commit: Commit) -> Test | None:
    match event:
        case MessageQueued(origin="goal") | MessageQueued(lapses="turn_end"):
            return _latest(GoalChanged)
        case MessageQueued(message_id) if message_id.startswith("compacted"):
            return _latest(CommandEnded)
        case MessageQueued(origin="host"):
            return _latest(ReviewEnded, DenialOverridden, DutyBegan)
        case MessageQueued():
            return None
        case MessagesMoved() if isinstance(commit.input, Restored):
            return None
        case MessagesMoved() | MessagesRejected() if _ends_child(commit):
            return _latest(AgentEnded)
        case AttemptBegan(message_ids=ids):
            return _step_of(ids[0], MessageQueued, MessagesMoved)
        case LookupBegan(message_ids=ids):
            return _step_of(ids[0], MessagesMoved, AttemptBegan)
        case MessagesMoved(ids) | MessagesAccepted(ids) | MessagesRejected(ids):
            return _step_of(ids[0], AttemptBegan, LookupBegan)
        case LookupEnded():
            return _latest(LookupBegan)
    return _latest(AttemptBegan)


def _step_of(message_id: str, *kinds: type[Event]) -> Test:
    def test(event: Event) -> bool:
        ids = getattr(event, "message_ids", None) or (getattr(event, "message_id", None),)
        return isinstance(event, kinds) and message_id in ids

    return test


def _of_turn(event: TurnEvent, commit: Commit) -> Test | None:
    match event:
        case TurnStarted(turn=turn) if turn.user_item_id:
            return _step_of(turn.user_item_id.removeprefix("host:"), AttemptBegan)
        case TurnStarted():
            return _latest(AttemptBegan, CommandBegan, since=TurnEnded)
        case InterruptRequested() if isinstance(commit.input, Assessed):
            return _latest(BreakerTripped)
        case InterruptRequested(enforced):
            return None if enforced else _latest(CommandQueued, ReloadBegan)
        case TurnEnded() if _ends_child(commit):
            return _latest(AgentEnded)
        case TurnEnded(turn=turn) if turn.outcome == "cancellation":
            return _stopped_it
    return _open_turn()


def _stopped_it(event: Event) -> bool | None:
    if isinstance(event, PromptSettled):
        return event.resolution.selected_option_id == "cancel"
    stops = (InterruptRequested, AgentStopRequested)
    return _latest(*stops, since=TurnStarted)(event)


def _of_item(event: OutputEvent | ApprovalEvent, commit: Commit) -> Test | None:
    match event:
        case NoteWritten() if isinstance(commit.input, Command):
            return None
        case NoteWritten(body=note) if note.presentation == "guardian-warning":
            return _latest(ReviewEnded)
        case PromptSettled() | ToolAbandoned() if _ends_child(commit):
            return _latest(AgentEnded)
        case PromptSettled() if _uses_override(event, commit):
            return _latest(OverrideUsed)
        case PromptSettled(item_id):
            return _review_step(item_id)
        case AnswerHandedOver():
            return lambda e: isinstance(e, PromptSettled) and e.resolution.state == "resolved"
        case PromptRaised(body=body) if tool := getattr(body, "tool_item_id", None):
            return _start_of(tool)
        case ToolAbandoned(item_id):
            return _start_of(item_id)
        case ToolWritten(item_id, first=False) | OutputAppended(item_id):
            return _answer_or_start_of(item_id)
    turn_id = getattr(event, "turn_id", None)
    if turn_id is None:
        return None
    starts = (TurnStarted, TurnIdentified)
    return lambda e: isinstance(e, starts) and e.turn.turn_id == turn_id


def _uses_override(event: PromptSettled, commit: Commit) -> bool:
    return isinstance(commit.events[commit.events.index(event) - 1], OverrideUsed)


def _review_step(review_id: str) -> Test:
    """The latest that befell an approval: a step of its review, or else its being asked."""

    def test(event: Event) -> bool:
        if isinstance(event, PromptRaised):
            return event.item_id == review_id
        if isinstance(event, ReviewOpened):
            return event.review_id == review_id and event.subject is not None
        steps = ReviewAttempted | ReviewPaused | ReviewEnded
        return isinstance(event, steps) and event.review_id == review_id

    return test


def _of_review(event: ReviewEvent) -> Test | None:
    match event:
        case ReviewOpened(subject=subject) if subject:
            return None
        case BreakerTripped():
            return _latest(ReviewEnded)
        case OverrideUsed(item_id):
            return lambda e: isinstance(e, DenialOverridden) and e.item_id == item_id
        case DenialCounted(item_id) | DenialOverridden(item_id):
            return _review_step(item_id)
        case ReviewerRetired() | ReviewerDismissed():
            return None
    return _review_step(event.review_id)


def _of_pursuit(event: GoalEvent | SettingsEvent | CallEvent, commit: Commit) -> Test | None:
    match event:
        case GoalChanged() if isinstance(commit.input, Checked):
            return _latest(CheckEnded)
        case CheckBegan(call_key=""):
            return _latest(ToolWritten)
        case GoalChanged(by="agent") | CheckBegan():
            return _latest(CallOpened)
        case GoalChanged(by="recovery") | ReloadStepped() | ReloadEnded():
            return _latest(ReloadBegan)
        case GoalChanged(by="host") | GoalRetryDue():
            return _latest(TurnEnded, UsageCounted, AgentEnded, ReloadEnded)
        case CheckEnded():
            return _latest(CheckBegan)
        case ReloadBegan(settings=None):
            return _latest(DefaultsChanged, ReloadEnded, AgentReady)
        case ReloadBegan() | SettingsChanged():
            return _latest(ConfigureQueued)
        case CallAnswered(key):
            return lambda e: isinstance(e, CallOpened) and e.key == key
        case CallOpened():
            return _open_turn()
    return None


def _start_of(item_id: str) -> Test:
    return lambda e: isinstance(e, ToolWritten) and e.first and e.item_id == item_id


def _answer_or_start_of(item_id: str) -> Test:
    def test(event: Event) -> bool | None:
        if isinstance(event, PromptSettled):
            return event.tool_item_id == item_id and event.resolution.state == "resolved"
        return _start_of(item_id)(event)

    return test
