"""A session's state, slice by slice. It holds only what is open; the rest is in the journal."""

from __future__ import annotations

import msgspec
from msgspec import field

from moorage.events.decider.agent_process.types import (
    AgentProcess,
    Observed,
    ProcessEvent,
)
from moorage.events.decider.approvals.types import ApprovalEvent, Prompts, Respond
from moorage.events.decider.context.types import Context, ContextEvent, ResetContext
from moorage.events.decider.delivery.types import (
    Delivery,
    DeliveryEvent,
    Outgoing,
    Send,
    Stage,
)
from moorage.events.decider.goals.types import ChangeGoal, Checked, GoalEvent, Goals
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
from moorage.events.decider.lifecycle.types import (
    Close,
    Create,
    Ensure,
    HostStarted,
    HostStopping,
    Lifecycle,
    LifecycleEvent,
    Restored,
    SetOption,
    SetTitle,
    Unarchive,
)
from moorage.events.decider.operations.types import OpenOperation, OperationEvent
from moorage.events.decider.output.types import OutputEvent, Work
from moorage.events.decider.settings.types import Bindings, Configure, SettingsEvent
from moorage.events.decider.tool_calls.types import CallEvent, Calls, ToolReturned
from moorage.events.decider.turns.types import Cancel, TurnEvent, Turns
from moorage.events.model.base import Value
from moorage.events.model.effects import TimerFired
from moorage.events.model.identity import HostDefaults, Identity

# Raise this when these structs or their folding change: older snapshots are then ignored.
STATE_VERSION = 4


class State(Value, frozen=True):
    """A session. `replay --state` prints it, so fields keep the names that they had in JSON."""

    position: int = 0
    active_at: int = 0  # the time of the last commit, restarts of the host aside
    lifecycle: Lifecycle = field(default=Lifecycle(), name="record")
    process: AgentProcess = field(default=AgentProcess(), name="child")
    delivery: Delivery = Delivery()
    turns: Turns = Turns()
    work: tuple[Work, ...] = ()
    approvals: Prompts = field(default=Prompts(), name="prompts")
    context: Context = Context()
    imports: Imports = field(default=Imports(), name="past")
    guardian: Guardian = Guardian()
    denials: Denials = Denials()
    goals: Goals = Goals()
    bindings: Bindings = Bindings()
    calls: Calls = Calls()
    duty: Duty | None = None  # while it is a reviewer that its parent holds
    operations: tuple[OpenOperation, ...] = ()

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
    def has_live_work(self) -> bool:
        return bool(self.work) or self.process.background

    def outgoing(self, *stages: Stage) -> tuple[Outgoing, ...]:
        return tuple(message for message in self.delivery.messages if message.stage in stages)

    @property
    def undelivered(self) -> tuple[Outgoing, ...]:
        return self.outgoing("waiting", "sent", "steered", "doubtful")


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
)
Command = Mutation | SetTitle | Close | Unarchive | HandOff | PickUp | AskReview | Trial
FromHelper = FromReviewer | Checked | ToolReturned
FromHost = HostStopping | HostStarted | HostDefaults | Restored | TimerFired
NotObserved = Command | FromTranscript | FromHelper | FromParent | FromHost
Input = NotObserved | Observed


# Raise this when a decider would answer a recorded input differently.
RULES_VERSION = 2
Event = (
    LifecycleEvent
    | ProcessEvent
    | DeliveryEvent
    | TurnEvent
    | OutputEvent
    | ApprovalEvent
    | ContextEvent
    | ImportEvent
    | ItemsRecorded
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
