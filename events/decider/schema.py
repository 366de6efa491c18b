"""Each kind's state, inputs and events. The unions are written out, for msgspec and mypy."""

from __future__ import annotations

from msgspec import field

from moorage.events.decider.agent_commands.types import CommandsOffered, RunCommand
from moorage.events.decider.agent_process.types import (
    AgentProcess,
    Observed,
    ProcessEvent,
)
from moorage.events.decider.answers.types import AnswerEvent, AnswerRead, Answers
from moorage.events.decider.approval_rules.types import RuleApplied
from moorage.events.decider.approvals.types import ApprovalEvent, Prompts, Respond
from moorage.events.decider.bisecting.types import (
    Bisect,
    BisectEvent,
    ScratchReady,
    Search,
    StopBisecting,
)
from moorage.events.decider.branch.types import BranchEvent, BranchFetched
from moorage.events.decider.caps.types import CapEvent, Capped, SetCap
from moorage.events.decider.checkpoints.types import Captured, CheckpointEvent, Checkpoints
from moorage.events.decider.children.types import (
    Cascade,
    ChildrenEvent,
    ChildrenListed,
    Delete,
    SetArchived,
)
from moorage.events.decider.cleanup.types import (
    Erasure,
    ErasureStepped,
    FilesRemoved,
    Removal,
    RemovalEvent,
    Remove,
)
from moorage.events.decider.context.types import Context, ContextEvent, ResetContext
from moorage.events.decider.delivery.types import (
    Delivery,
    DeliveryEvent,
    Outgoing,
    Send,
    Stage,
    Withdraw,
)
from moorage.events.decider.fallback.types import FallbackEvent, Succession, SuccessorFound
from moorage.events.decider.goals.types import ChangeGoal, Checked, GoalEvent, Goals, RetryTimeRead
from moorage.events.decider.guardian.types import (
    AskReview,
    Denials,
    Duty,
    DutyEvent,
    FromParent,
    FromReviewer,
    Guardian,
    OverrideDenial,
    ReviewEvent,
)
from moorage.events.decider.imports.types import (
    FromTranscript,
    HandOff,
    ImportEvent,
    ImportFile,
    Imports,
    PickUp,
)
from moorage.events.decider.injected_items.types import Inject, ItemsRecorded, Trial
from moorage.events.decider.landing.types import (
    JoinLine,
    Land,
    Lander,
    LandingEvent,
    LeaveLine,
    LineEvent,
    LineJoined,
    StepTaken,
)
from moorage.events.decider.lifecycle.types import (
    Close,
    Create,
    Ensure,
    HostStarted,
    HostStopping,
    Lifecycle,
    LifecycleEvent,
    SetOption,
    SetTitle,
    Unarchive,
)
from moorage.events.decider.operations.types import OpenOperation, OperationEvent
from moorage.events.decider.output.types import OutputEvent, Work
from moorage.events.decider.planning.types import PlanEvent, Planning, PlanRead, SetPlanning
from moorage.events.decider.pull_requests.types import Pull, PullEvent, PullResult
from moorage.events.decider.queue.types import (
    BatchIsOver,
    FromQueue,
    HostEvent,
    Place,
    Queue,
    QueueCommand,
    QueueEvent,
    SetPaused,
    TaskEnded,
)
from moorage.events.decider.retention.types import (
    FilesGone,
    Free,
    Retention,
    RetentionEvent,
    Surveyed,
)
from moorage.events.decider.rewinding.types import Brought, RewindEvent, Rewinding, RewindInPlace
from moorage.events.decider.settings.types import Bindings, Configure, SettingsEvent
from moorage.events.decider.setup.types import ProjectRead, Setup, SetupEvent
from moorage.events.decider.spending.types import Spend, SpendingEvent
from moorage.events.decider.todos.types import TodosSet
from moorage.events.decider.tool_calls.types import CallEvent, Calls, ToolReturned
from moorage.events.decider.triggers.types import (
    Clockwork,
    ScheduleEvent,
    ScheduleInput,
    Trigger,
    TriggerEvent,
    TriggerInput,
)
from moorage.events.decider.turns.types import Cancel, TurnEvent, Turns
from moorage.events.decider.workspace.types import Move, WorkspaceEvent
from moorage.events.model import slice as slices
from moorage.events.model.agent_commands import AgentCommand
from moorage.events.model.caps import Halt
from moorage.events.model.checkpoints import Shelf
from moorage.events.model.effects import Printed, Ran, Replied, TimerFired
from moorage.events.model.identity import HostDefaults, Identity
from moorage.events.model.observations import CapsRead
from moorage.events.model.stream import Record, Restored, Stream
from moorage.events.model.todos import Todo


class State(Stream, frozen=True):
    """A session: only what is open, since the rest is in the journal.

    `replay --state` prints it, so fields keep the names that they had in JSON.
    """

    lifecycle: Lifecycle = field(default=Lifecycle(), name="record")
    process: AgentProcess = field(default=AgentProcess(), name="child")
    delivery: Delivery = Delivery()
    turns: Turns = Turns()
    work: tuple[Work, ...] = ()
    approvals: Prompts = field(default=Prompts(), name="prompts")
    context: Context = Context()
    spending: Spend = Spend()
    caps: Capped = Capped()
    todos: tuple[Todo, ...] = ()
    commands: tuple[AgentCommand, ...] = ()
    planning: Planning | None = None
    answers: Answers | None = None
    fallback: Succession = Succession()
    checkpoints: Checkpoints = Checkpoints()
    rewinding: Rewinding = Rewinding()
    bisecting: Search | None = None
    imports: Imports = field(default=Imports(), name="past")
    guardian: Guardian = Guardian()
    denials: Denials = Denials()
    turns_of_reasons: int = 0  # the latest, in a row, that only the reason for a denial began
    goals: Goals = Goals()
    bindings: Bindings = Bindings()
    calls: Calls = Calls()
    duty: Duty | None = None  # while it is a reviewer that its parent holds
    operations: tuple[OpenOperation, ...] = ()
    queue: Place = Place()
    has_files: bool = False
    setup: Setup = Setup()
    retention: Retention = Retention()
    branch_due: str | None = None
    landing: Lander = Lander()
    pull: Pull = Pull()
    cascade: Cascade | None = None
    erasure: Erasure | None = None

    @property
    def identity(self) -> Identity:
        assert self.lifecycle.identity is not None, "the session has not been created"
        return self.lifecycle.identity

    @property
    def exists(self) -> bool:
        """To clients a session exists once it has a conversation, or has had to wait for one."""
        record = self.lifecycle
        return (record.handle is not None or record.had_to_wait) and not record.erased

    @property
    def shelf(self) -> Shelf | None:
        """Where its checkpoints go, if it has any."""
        own = self.lifecycle.identity
        if own is None or own.checkout is None or own.is_reviewer:
            return None
        return Shelf(own.checkout.store, self.checkpoints.key)

    @property
    def has_live_work(self) -> bool:
        return bool(self.work) or self.process.background

    @property
    def is_at_work(self) -> bool:
        """Beside that, a slice may keep it from counting as done, at the gate `idle`."""
        has_input = self.undelivered or self.context.command
        return bool(self.turns.open or self.process.awaited or has_input)

    @property
    def held_by(self) -> Halt | None:
        """Its halt, if that keeps any work from going on."""
        if self.caps.halt is None or self.lifecycle.hold in ("closing", "closed"):
            return None
        has_work = self.caps.was_cut or self.undelivered or self.goals.is_active
        return self.caps.halt if has_work else None

    def outgoing(self, *stages: Stage) -> tuple[Outgoing, ...]:
        return tuple(message for message in self.delivery.messages if message.stage in stages)

    @property
    def undelivered(self) -> tuple[Outgoing, ...]:
        return self.outgoing("waiting", "sent", "steered", "doubtful")


# What a client sends in an envelope. It names the fence, and an archived session refuses it.
Mutation = (
    Create
    | ImportFile
    | Ensure
    | Send
    | Respond
    | Cancel
    | SetOption
    | ResetContext
    | OverrideDenial
    | Inject
    | ChangeGoal
    | Configure
    | RewindInPlace
    | Bisect
    | Move
    | Land
    | QueueCommand
    | SetCap
    | RunCommand
    | Withdraw
    | SetPlanning
)
Command = (
    Mutation
    | SetTitle
    | Close
    | SetArchived
    | Unarchive
    | Delete
    | Free
    | HandOff
    | PickUp
    | AskReview
    | Trial
    | StopBisecting
)
FromRunner = (
    FromTranscript
    | FromReviewer
    | ToolReturned
    | ChildrenListed
    | Replied
    | ProjectRead
    | Printed
    | Ran
    | Checked
    | BranchFetched
    | StepTaken
    | PullResult
    | Surveyed
    | FilesGone
    | Captured
    | Brought
    | ScratchReady
    | SuccessorFound
    | PlanRead
    | AnswerRead
    | RetryTimeRead
)
FromHost = HostStopping | HostStarted | HostDefaults | Restored | TimerFired | CapsRead
NotObserved = Command | FromRunner | FromParent | FromHost | FromQueue
Input = NotObserved | Observed


Event = (
    LifecycleEvent
    | ProcessEvent
    | WorkspaceEvent
    | SetupEvent
    | BranchEvent
    | LandingEvent
    | PullEvent
    | RetentionEvent
    | DeliveryEvent
    | TurnEvent
    | OutputEvent
    | ApprovalEvent
    | RuleApplied
    | ContextEvent
    | SpendingEvent
    | CapEvent
    | TodosSet
    | CommandsOffered
    | PlanEvent
    | AnswerEvent
    | FallbackEvent
    | CheckpointEvent
    | RewindEvent
    | BisectEvent
    | ImportEvent
    | ItemsRecorded
    | ReviewEvent
    | DutyEvent
    | GoalEvent
    | SettingsEvent
    | CallEvent
    | OperationEvent
    | ChildrenEvent
    | QueueEvent
    | ErasureStepped
)


def tag(event: Event) -> str:
    return str(event.__struct_config__.tag)


class Commit(Record[Input, Event], frozen=True):
    pass


Draft = slices.Draft[State, Event]


class LineState(Stream, frozen=True):
    waiting: tuple[LineJoined, ...] = ()


class LineCommit(Record[JoinLine | LeaveLine | Restored, LineEvent | OperationEvent], frozen=True):
    pass


LineDraft = slices.Draft[LineState, LineEvent | OperationEvent]


class QueueState(Stream, frozen=True):
    queue: Queue = Queue()


class QueueCommit(
    Record[SetPaused | TaskEnded | BatchIsOver, HostEvent | OperationEvent], frozen=True
):
    pass


QueueDraft = slices.Draft[QueueState, HostEvent | OperationEvent]


class TriggerState(Stream, frozen=True):
    trigger: Trigger = Trigger()
    clockwork: Clockwork = Clockwork()


class TriggerCommit(
    Record[
        TriggerInput | ScheduleInput | TimerFired | Restored,
        TriggerEvent | ScheduleEvent | OperationEvent,
    ],
    frozen=True,
):
    pass


TriggerDraft = slices.Draft[TriggerState, TriggerEvent | ScheduleEvent | OperationEvent]


class CleanupState(Stream, frozen=True):
    removals: tuple[Removal, ...] = ()


class CleanupCommit(
    Record[Remove | FilesRemoved | TimerFired | Restored, RemovalEvent | OperationEvent],
    frozen=True,
):
    pass


CleanupDraft = slices.Draft[CleanupState, RemovalEvent | OperationEvent]
