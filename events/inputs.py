"""Everything that can move a session: commands, its agent's reports, and timers."""

from __future__ import annotations

from typing import Literal

import msgspec

from moorage.events.model.observations import Observation
from moorage.events.model.reviews import Brief, Fault, Held, Subject
from moorage.events.model.shapes import (
    AccountHome,
    Assessment,
    Block,
    Bounded,
    Clone,
    ContextCommand,
    Delegation,
    ForkPoint,
    GoalChange,
    ImportReport,
    Location,
    Message,
    OptionKey,
    PastItem,
    Placement,
    ProviderHandle,
    Resolution,
    Sandbox,
    Settings,
    SettingsPatch,
    Source,
    ToolCall,
    Usage,
    Worktree,
)

# Of the host, in order or not, or of the one session in it.
Outage = Literal["stop", "crash", "fault"]

OUTSIDE = "outside"  # a program that uses the task tools, and is no session


class _Input(msgspec.Struct, frozen=True, omit_defaults=True):
    pass


class IdempotencyKey(_Input, frozen=True):
    """Digests of a client's key (with its scope) and of the content that the key stands for."""

    key: str
    content: str


class Operation(_Input, frozen=True):
    id: str
    client_id: str
    fingerprint: str
    expected_fence: int | None
    key: IdempotencyKey | None = None


class Unplaced(_Input, frozen=True):
    """What is to be found or made on the machine that takes a session. With no `directory`, its
    clone. `roots` are the folders that it must be in."""

    directory: str | None
    roots: tuple[str, ...] | None = None
    new_worktree: bool = False


class Identity(_Input, frozen=True):
    """What is fixed when a session is created, but for its settings.

    `lineage` has its parents, from the root. `depth` counts those that are agents' doing.
    `held_to` is the sandbox of a caller, for which an agent that has none asks before everything.
    `baseline` is the git tree that its files were at first. `placement` is set on a cluster.
    While it is `unplaced`, its directory, location and home are only stand-ins.
    """

    session_id: str
    epoch: str
    agent: str
    provider: str
    cwd: str
    location: Location
    account_home: AccountHome
    settings: Settings
    source: Source = "client"
    parent_session_id: str | None = None
    lineage: tuple[str, ...] = ()
    depth: int = 0
    held_to: Sandbox | None = None
    worktree: Worktree | None = None
    baseline: str | None = None
    placement: Placement | None = None
    clone: Clone | None = None
    unplaced: Unplaced | None = None

    @property
    def node(self) -> str | None:
        return self.location.execution_host_id if self.placement and not self.unplaced else None

    @property
    def root(self) -> str:
        """The key under which the bounds on delegation count it."""
        is_from_outside = self.depth > len(self.lineage)
        return OUTSIDE if is_from_outside else (*self.lineage, self.session_id)[0].lower()

    @property
    def is_reviewer(self) -> bool:
        return self.source == "guardian"


class HostDefaults(_Input, frozen=True, tag="host_defaults"):
    """What `config.toml` gives a session that has none of its own. `command_env` is a digest."""

    instructions: str | None = None
    command_env: str | None = None


class Copy(_Input, frozen=True):
    """What a fork takes of a journal: all below `below`, but for the turns that are `left_out`."""

    session_id: str
    handle: ProviderHandle
    point: ForkPoint | None
    below: int
    left_out: tuple[str, ...] = ()


class Create(_Input, frozen=True, tag="create"):
    """`prompt` is another agent's, for the first turn."""

    operation: Operation
    identity: Identity
    resume_from: ProviderHandle | None = None
    defaults: HostDefaults = HostDefaults()
    title: str | None = None
    model: str | None = None
    effort: str | None = None
    prompt: tuple[Delegation, str] | None = None
    copy: Copy | None = None


class ImportFile(_Input, frozen=True, tag="import_file"):
    """Makes the session, as `identity`, unless it exists. It starts no child."""

    operation: Operation
    identity: Identity
    handle: ProviderHandle
    path: str | None


class Ensure(_Input, frozen=True, tag="ensure"):
    operation: Operation
    provider: str
    agent: str
    location: Location
    account_home: AccountHome
    handle: ProviderHandle | None


class Send(_Input, frozen=True, tag="send"):
    operation: Operation
    blocks: tuple[Block, ...]
    queue: bool = False
    code_review: bool = False  # the agent's own, in place of the words in `blocks`
    delegation: Delegation | None = None
    model: str | None = None


class Respond(_Input, frozen=True, tag="respond"):
    """`settled` is the journal's word on a prompt that is no longer open."""

    operation: Operation
    kind: Literal["approval", "question"]
    item_id: str
    expected_revision: int
    option_id: str
    reason: str | None = None
    settled: Resolution | None = None


class Cancel(_Input, frozen=True, tag="cancel"):
    operation: Operation
    turn_id: str
    subagents: bool = False


class SetOption(_Input, frozen=True, tag="set_option"):
    operation: Operation
    key: OptionKey
    value: str


class ResetContext(_Input, frozen=True, tag="reset_context"):
    operation: Operation
    command: ContextCommand


class ChangeGoal(_Input, frozen=True, tag="change_goal"):
    operation: Operation
    change: GoalChange


class Configure(_Input, frozen=True, tag="configure"):
    operation: Operation
    patch: SettingsPatch


class Checked(_Input, frozen=True, tag="checked"):
    """`exit_code` is None if the command did not run to its end."""

    check_id: str
    exit_code: int | None
    output: str


class ToolReturned(_Input, frozen=True, tag="tool_returned"):
    key: str
    text: str
    failed: bool = False


class OverrideDenial(_Input, frozen=True, tag="override_denial"):
    operation: Operation
    item_id: str
    revoke: bool = False


class RecordedOutput(_Input, frozen=True, tag_field="kind", tag="output"):
    call_id: str
    output: Bounded


Recorded = Message | ToolCall | RecordedOutput


class Inject(_Input, frozen=True, tag="inject"):
    """`known` is the journal's word on the call ids: whether each that it holds has an output."""

    operation: Operation
    items: tuple[Recorded, ...]
    known: dict[str, bool] | None = None


class AskReview(_Input, frozen=True, tag="ask_review"):
    client_id: str
    review_id: str
    subject: Subject


class Trial(_Input, frozen=True, tag="trial"):
    """Makes a session with no agent, which lasts for one review of `subject` or of its `items`."""

    client_id: str
    review_id: str
    identity: Identity
    subject: Subject
    items: tuple[Recorded, ...] = ()


class Briefed(_Input, frozen=True, tag="briefed"):
    """Either `brief`, or the `cause` for which there is none."""

    effect_id: str
    brief: Brief | None = None
    cause: str | None = None


class Assessed(_Input, frozen=True, tag="assessed"):
    """Either an `assessment` or a `fault`. `basis` is the one in force at the attempt's end."""

    attempt_id: str
    basis: str
    assessment: Assessment | None = None
    fault: Fault | None = None
    point: ForkPoint | None = None
    usage: Usage = Usage()


class Dismissed(_Input, frozen=True, tag="dismissed"):
    effect_id: str


class Consult(_Input, frozen=True, tag="consult"):
    """To a reviewer, from its parent. With `identity` it makes the session."""

    attempt_id: str
    blocks: tuple[Block, ...]
    after: ForkPoint | None = None
    identity: Identity | None = None
    model: str | None = None
    held: Held | None = None


class Dismiss(_Input, frozen=True, tag="dismiss"):
    """To a reviewer, from its parent: drop this attempt or, with None, leave its service."""

    attempt_id: str | None


class SetTitle(_Input, frozen=True, tag="set_title"):
    client_id: str
    title: str


class Close(_Input, frozen=True, tag="close"):
    client_id: str
    then: Literal["keep", "archive", "delete"] = "keep"


class Unarchive(_Input, frozen=True, tag="unarchive"):
    client_id: str


class HandOff(_Input, frozen=True, tag="hand_off"):
    client_id: str


class PickUp(_Input, frozen=True, tag="pick_up"):
    """Reads what was said since a handoff."""

    client_id: str


class TranscriptRead(_Input, frozen=True, tag="transcript_read"):
    """`added` of the entries are new. `share` is how much of the file has been read."""

    import_id: str
    entries: tuple[PastItem, ...]
    added: int
    share: float


class TranscriptEnded(_Input, frozen=True, tag="transcript_ended"):
    """`usage` is the agent's own running total at the transcript's end."""

    import_id: str
    report: ImportReport = ImportReport()
    error: str | None = None
    title: str | None = None
    usage: Usage | None = None


class HostStopping(_Input, frozen=True, tag="host_stopping"):
    pass


class HostStarted(_Input, frozen=True, tag="host_started"):
    """The session has a new actor. `after` says how the last one ended."""

    after: Outage = "stop"


class Restored(_Input, frozen=True, tag="restored"):
    """The store was put back from a backup, so whatever happened since is unknown."""

    epoch: str


class Observed(_Input, frozen=True, tag="observed"):
    """What the child of `fence` produced, up to `offset` in its keeper's spool."""

    fence: int
    offset: int
    observations: tuple[Observation, ...]


class TimerFired(_Input, frozen=True, tag="timer_fired"):
    timer_id: str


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
FromTranscript = TranscriptRead | TranscriptEnded
FromReviewer = Briefed | Assessed | Dismissed
FromParent = Consult | Dismiss
FromHelper = FromReviewer | Checked | ToolReturned
FromHost = HostStopping | HostStarted | HostDefaults | Restored | TimerFired
NotObserved = Command | FromTranscript | FromHelper | FromParent | FromHost
Input = NotObserved | Observed
