"""The values that clients see. They are stored too, so a new field needs a default.

A field with a default is left out of the JSON while it has that value; one without is always there.
"""

from __future__ import annotations

from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, UnsetType


class Shape(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    pass


Name = Annotated[str, msgspec.Meta(min_length=1, max_length=256)]
FilePath = Annotated[str, msgspec.Meta(min_length=1, max_length=4096, pattern=r"^[^\x00]*$")]
AbsolutePath = Annotated[str, msgspec.Meta(max_length=4096, pattern=r"^/[^\x00]*$")]
Prose = Annotated[str, msgspec.Meta(max_length=256 * 1024)]
Environment = Annotated[
    dict[
        Annotated[str, msgspec.Meta(pattern=r"^[^=\x00]+$")],
        Annotated[str, msgspec.Meta(pattern=r"^[^\x00]*$", max_length=128 * 1024)],
    ],
    msgspec.Meta(max_length=4096),
]
Source = Literal["client", "task", "guardian"]
Origin = Literal["task", "goal", "host"]
Role = Literal["user", "assistant", "reasoning"]
Phase = Literal["commentary", "final_answer"]
Flag = Literal["waitingOnApproval", "waitingOnUserInput"]
SandboxMode = Literal["workspace-write", "read-only", "danger-full-access"]
DispatchState = Literal["pending", "accepted", "rejected", "unknown"]
ContextCommand = Literal["compact", "clear"]
OptionKey = Literal["model", "effort"]
SegmentReason = Literal["start", "compact", "clear", "restart"]
ResetReason = Literal[
    "epoch_changed", "cursor_ahead", "cursor_compacted", "journal_gap", "schema_unreadable"
]


class Cursor(Shape, frozen=True):
    epoch: str
    sequence: Annotated[int, msgspec.Meta(ge=0, le=2**53)]


class Bounded(Shape, frozen=True):
    """The start of a text and, if it is `truncated`, its end, with the size and digest of all.

    Only the log has what is `between` those two. Clients ask for it with `agentSession.output`.
    """

    head: str
    byte_length: int
    char_length: int
    digest: str
    truncated: bool
    tail: str = ""
    between: str = ""


class TextBlock(Shape, frozen=True, tag_field="type", tag="text"):
    text: str


class ImageBlock(Shape, frozen=True, tag_field="type", tag="image-ref"):
    path: str | None = None
    url: str | None = None
    alt: str | None = None

    def __post_init__(self) -> None:
        if bool(self.path) == bool(self.url):
            raise ValueError("an image needs either `path` or `url`")


class SkillBlock(Shape, frozen=True, tag_field="type", tag="skill"):
    name: str
    path: str


class MentionBlock(Shape, frozen=True, tag_field="type", tag="mention"):
    name: str
    path: str


Block = TextBlock | ImageBlock | SkillBlock | MentionBlock


def text_of(blocks: tuple[Block, ...]) -> str:
    return "\n".join(block.text for block in blocks if isinstance(block, TextBlock))


class Usage(Shape, frozen=True, omit_defaults=False):
    input_tokens: int = 0
    cached_input_tokens: int = 0
    output_tokens: int = 0
    reasoning_tokens: int = 0
    total_tokens: int = 0


class ContextUse(Shape, frozen=True):
    tokens_used: int
    tokens_max: int | None
    confidence: Literal["reported", "estimated"]


class TurnError(Shape, frozen=True):
    message: str
    code: str | None = None


class Final(Shape, frozen=True):
    text: str
    item_ids: tuple[str, ...]


class Turn(Shape, frozen=True):
    turn_id: str
    state: Literal["running", "completed", "interrupted", "unverifiable"]
    outcome: Literal["success", "failure", "cancellation"] | None = None
    user_item_id: str | None = None
    started_at: int | None = None
    completed_at: int | None = None
    error: TurnError | None = None
    final: Final | None = None
    usage: Usage | None = None


class Resolution(Shape, frozen=True):
    state: Literal["pending", "resolved", "cancelled"]
    selected_option_id: str | None
    resolved_by: str | None
    resolved_at: int | None


PENDING = Resolution("pending", None, None, None)


class Option(Shape, frozen=True):
    id: str
    label: str
    description: str | None = None


class Delegation(Shape, frozen=True):
    tool: str
    source_thread_id: str


class Message(Shape, frozen=True, tag_field="kind", tag="message"):
    role: Role
    blocks: tuple[Block, ...]
    phase: Phase | None = None
    raw_reasoning: tuple[str, ...] | None = None
    origin: Origin | None = None  # of a user-role message that no client wrote
    recorded: bool = False
    delegation: Delegation | None = None

    @property
    def text(self) -> str:
        return text_of(self.blocks)


class ToolSummary(Shape, frozen=True):
    label: str
    body: str
    params: str | None = None
    paths: tuple[str, ...] | None = None


class ToolCall(Shape, frozen=True, tag_field="kind", tag="tool-call"):
    name: str
    call_id: str
    tool_type: str
    category: str
    summary: ToolSummary
    input: Any
    state: Literal["running", "completed", "failed"]
    output: Bounded | None = None
    exit_code: int | None = None
    duration_ms: int | None = None
    recorded: bool = False


class Assessment(Shape, frozen=True):
    outcome: Literal["allow", "deny"]
    risk_level: Literal["low", "medium", "high", "critical"]
    user_authorization: Literal["unknown", "low", "medium", "high"]
    rationale: str


ReviewStatus = Literal["inProgress", "approved", "denied", "failed", "timedOut", "aborted"]


class Review(Shape, frozen=True):
    """`id` is the approval's short id, which stays good for overriding a denial."""

    status: ReviewStatus
    attempts: int
    id: str | None = None
    reviewer_session_id: str | None = None
    assessment: Assessment | None = None
    overridden_by: str | None = None


class Approval(Shape, frozen=True, tag_field="kind", tag="approval"):
    title: str
    detail: str | None
    options: tuple[Option, ...]
    resolution: Resolution
    tool_item_id: str | None = None
    reason: str | None = None
    review: Review | None = None


class Question(Shape, frozen=True, tag_field="kind", tag="question"):
    """Unless it is `blocking`, the agent goes on meanwhile, and gets the answer as a message."""

    question: str
    options: tuple[Option, ...]
    resolution: Resolution
    free_text_question_id: str | None = None
    blocking: bool = True


class ProviderFrame(Shape, frozen=True):
    provider: str
    kind: str
    payload: Bounded


class ContextReset(Shape, frozen=True):
    kind: ContextCommand
    trigger: Literal["manual", "auto"]


GoalStatus = Literal["active", "paused", "blocked", "usageLimited", "budgetLimited", "complete"]


class Goal(Shape, frozen=True):
    """`check` must exit 0 for it to be complete. `reason` says why the host stopped it."""

    session_id: str
    objective: str
    status: GoalStatus
    token_budget: int | None
    tokens_used: int
    time_used_seconds: int
    created_at: int
    updated_at: int
    check: str | None = None
    reason: str | None = None
    resumes_at: int | None = None

    @property
    def remaining_tokens(self) -> int | None:
        return None if self.token_budget is None else max(0, self.token_budget - self.tokens_used)


MAX_OBJECTIVE_CHARS = 4000
Budget = Annotated[int, msgspec.Meta(ge=1, le=2**53)]
CheckCommand = Annotated[str, msgspec.Meta(max_length=4096, pattern=r"^\s*[^\s\x00][^\x00]*$")]


def check_objective(objective: str) -> None:
    if not 0 < len(objective.strip()) <= MAX_OBJECTIVE_CHARS:
        raise ValueError(f"an objective must have 1 to {MAX_OBJECTIVE_CHARS:,} characters")


class SetGoal(Shape, frozen=True, tag_field="kind", tag="set"):
    objective: str
    token_budget: Budget | UnsetType | None = UNSET
    check: CheckCommand | UnsetType | None = UNSET

    def __post_init__(self) -> None:
        check_objective(self.objective)


class SetGoalStatus(Shape, frozen=True, tag_field="kind", tag="status"):
    status: Literal["active", "paused"]


class SetGoalBudget(Shape, frozen=True, tag_field="kind", tag="budget"):
    token_budget: Budget | None


class ClearGoal(Shape, frozen=True, tag_field="kind", tag="clear"):
    pass


GoalChange = SetGoal | SetGoalStatus | SetGoalBudget | ClearGoal


class GoalResult(Shape, frozen=True):
    change: str
    goal: Goal | None


class Status(Shape, frozen=True, tag_field="kind", tag="status"):
    text: str
    presentation: str | None = None
    tone: str | None = None
    turn_lifecycle: Turn | None = None
    provider_frame: ProviderFrame | None = None
    context_reset: ContextReset | None = None
    goal: Goal | UnsetType | None = UNSET


Body = Message | ToolCall | Approval | Question | Status


class Item(Shape, frozen=True):
    item_id: str
    revision: int
    sequence: int
    observed_at: int
    body: Body
    turn_id: str | None = None
    recovered: bool = False


class PastItem(Shape, frozen=True):
    """An item of an agent's own transcript. `at` is 0 where that gives no time."""

    item_id: str
    turn_id: str | None
    at: int
    body: Body


class Submission(Shape, frozen=True):
    client_message_id: str
    fence: int
    payload_fingerprint: str
    dispatch_state: DispatchState
    provider_item_id: str | None
    reason: str | None
    submitted_at: int
    resolved_at: int | None
    recovered: bool = False


class Window(Shape, frozen=True):
    oldest: Cursor | None
    newest: Cursor | None
    next_cursor: Cursor


Direction = Literal["tail", "before", "after"]


class Page(Shape, frozen=True):
    session_id: str
    epoch: str
    fence: int
    direction: Direction
    items: tuple[Item, ...]
    removed_item_ids: tuple[str, ...]
    submissions: tuple[Submission, ...]
    window: Window
    live_cursor: Cursor
    has_older: bool
    has_newer: bool


class Append(Shape, frozen=True):
    item_id: str
    revision: int
    text: str


class Batch(Shape, frozen=True):
    cursor: Cursor
    items: tuple[Item, ...]
    removed_item_ids: tuple[str, ...]
    submissions: tuple[Submission, ...]
    appends: tuple[Append, ...] = ()


# In place of a node's name: the host's own machine, and a node that is yet to be chosen.
LOCAL, ANY_NODE = "local", "cluster"


class Location(Shape, frozen=True):
    execution_host_id: Name
    wsl_distro: None
    workspace_id: FilePath
    workspace_kind: Literal["git-worktree", "folder"]


class AccountHome(Shape, frozen=True):
    variable: Name
    path: AbsolutePath


class CodexHandle(Shape, frozen=True, tag_field="kind", tag="codex"):
    thread_id: str


class ClaudeHandle(Shape, frozen=True, tag_field="kind", tag="claude"):
    session_id: str
    leaf_uuid: str | None


class OpaqueHandle(Shape, frozen=True, tag_field="kind", tag="opaque"):
    agent: str
    value: str


ProviderHandle = CodexHandle | ClaudeHandle | OpaqueHandle


def conversation_id(handle: ProviderHandle) -> str:
    if isinstance(handle, OpaqueHandle):
        return handle.value
    return handle.thread_id if isinstance(handle, CodexHandle) else handle.session_id


class ForkPoint(Shape, frozen=True):
    """A conversation as it stood at the end of a turn. A fork's tokens count on from `reported`.

    With an empty `turn_id`, it is all of the conversation.
    """

    handle: ProviderHandle
    turn_id: str
    mark: str | None = None
    reported: Usage = Usage()


class Branch(Shape, frozen=True):
    """A new conversation, which starts as a copy of `source`, or else empty."""

    source: ForkPoint | None = None


class Sandbox(Shape, frozen=True, omit_defaults=False):
    mode: SandboxMode = "workspace-write"
    writable_roots: Annotated[tuple[AbsolutePath, ...], msgspec.Meta(max_length=64)] = ()
    network_access: bool = False
    exclude_tmpdir_env_var: bool = False
    exclude_slash_tmp: bool = False


class Settings(Shape, frozen=True, omit_defaults=False):
    approval_policy: Literal["on-request", "never"] = "on-request"
    approvals_reviewer: Literal["user", "auto_review"] = "user"
    circuit_break_action: Literal["default", "strict"] = "default"
    sandbox: Sandbox = Sandbox()
    headless: bool = False
    instructions: Prose | None = None
    model_provider: Name | None = None
    command_env: Environment | None = None
    ephemeral: bool = False
    launch_context: Prose | None = None


class SettingsPatch(Shape, frozen=True):
    """The settings that can change after a session is made."""

    approval_policy: Literal["on-request", "never"] | UnsetType = UNSET
    approvals_reviewer: Literal["user", "auto_review"] | UnsetType = UNSET
    circuit_break_action: Literal["default", "strict"] | UnsetType = UNSET
    sandbox: Sandbox | UnsetType = UNSET
    headless: bool | UnsetType = UNSET
    instructions: Prose | UnsetType = UNSET
    model_provider: Name | UnsetType | None = UNSET
    command_env: Environment | UnsetType | None = UNSET

    def __post_init__(self) -> None:
        if self.instructions is not UNSET and not self.instructions.strip():
            raise ValueError("`instructions` must not be blank")

    def over(self, settings: Settings) -> Settings:
        given = {k: v for k, v in msgspec.structs.asdict(self).items() if v is not UNSET}
        return msgspec.structs.replace(settings, **given)


class Configured(Shape, frozen=True):
    settings: Settings
    reloaded: bool


class Worktree(Shape, frozen=True):
    """A git worktree that the host made of `repository`, on a new branch from `start`."""

    path: str
    branch: str
    repository: str
    start: str


Label = Annotated[str, msgspec.Meta(pattern=r"^[\w./-]{1,256}(=[\w.-]{0,63})?(?![\s\S])")]
Cpus = Annotated[float, msgspec.Meta(ge=0.01, le=4096)]
Mebibytes = Annotated[int, msgspec.Meta(ge=1, le=2**26)]


class Placement(Shape, frozen=True):
    """What an agent asks of a cluster. Each of `on` is a node's name, a label, or `label=value`."""

    on: Annotated[tuple[Label, ...], msgspec.Meta(max_length=16)] = ()
    cpus: Cpus | None = None
    memory_mib: Mebibytes | None = None


class Clone(Shape, frozen=True):
    """A clone that the host makes. Once it is made, it has a `path` and a `start` commit."""

    url: str
    ref: str | None = None
    path: str | None = None
    start: str | None = None


class Workplace(Shape, frozen=True):
    """What a session has on the machine that took it."""

    cwd: str
    location: Location
    account_home: AccountHome
    baseline: str | None = None
    worktree: Worktree | None = None
    clone: Clone | None = None


class Delay(Shape, frozen=True):
    """Why an agent cannot start or be reached. `text` completes "Waiting for"."""

    kind: Literal["room", "node", "clone"]
    text: str


class Capabilities(Shape, frozen=True, omit_defaults=False):
    """What a session's agent can do.

    `saves_late`: it accepts a message before it has saved it. `rebinds`: it takes new settings
    without a restart. `fork`: at any of its turns, only as a whole, or not at all.
    """

    steer: bool = True
    compact: bool = True
    images: bool = True
    questions: bool = True
    resume: bool = True
    saves_late: bool = False
    rebinds: bool = False
    fork: Literal["turn", "whole", "no"] = "turn"


class SessionStatus(Shape, frozen=True):
    """With `subagents`, the agent's own sub-agents are at work, whether or not a turn runs."""

    type: Literal["notLoaded", "idle", "active", "systemError"]
    active_flags: tuple[Flag, ...] | None = None
    waiting_for: Delay | None = None
    subagents: bool = False


class Session(Shape, frozen=True):
    session_id: str
    fence: int
    provider: str
    agent: str
    runtime_kind: Literal["native"]
    location: Location
    account_home: AccountHome
    provider_handle: ProviderHandle | None
    cwd: str
    settings: Settings
    title: str | None
    preview: str
    status: SessionStatus
    archived: bool
    source: Source
    parent_session_id: str | None
    created_at: int
    updated_at: int
    pending_input: int
    context: ContextUse | None
    capabilities: Capabilities | None = None
    goal: Goal | None = None
    worktree: Worktree | None = None
    total_tokens: int = 0
    node: str | None = None
    placement: Placement | None = None
    clone: Clone | None = None


class Effort(Shape, frozen=True):
    value: str
    label: str
    description: str | None = None


class Model(Shape, frozen=True):
    id: str
    label: str
    is_default: bool
    efforts: tuple[Effort, ...]
    default_effort: str | None = None


class Choice(Shape, frozen=True):
    model: str
    effort: str | None = None


class Options(Shape, frozen=True):
    models: tuple[Model, ...]
    current: Choice


class Waiting(Shape, frozen=True):
    """An approval or question that waits for a person. `parents` starts with the root."""

    id: str
    session_id: str
    item_id: str
    revision: int
    observed_at: int
    body: Approval | Question
    parents: tuple[str, ...] = ()


class Activity(Shape, frozen=True):
    state: Literal["idle", "busy", "blocked", "unknown"]
    turn_id: str | None
    has_live_work: bool
    stalled: bool
    reason: Literal["permissionRequest", "question"] | None = None
    label: str | None = None
    pending_item_id: str | None = None


class Segment(Shape, frozen=True):
    reason: SegmentReason
    started_at: int
    prompts: int
    turns: int
    tool_calls: int
    tool_errors: int
    gathering: int
    action: int
    context_ratio: float | None


class Attached(Shape, frozen=True):
    session_id: str
    fence: int
    page: Page
    unconfirmed_client_message_ids: tuple[str, ...]


class Sent(Shape, frozen=True):
    client_message_id: str
    submission: Submission


class Responded(Shape, frozen=True):
    item_id: str
    revision: int
    resolution: Resolution


class Overridden(Shape, frozen=True):
    item_id: str


class Nothing(Shape, frozen=True):
    pass


class Cancelled(Shape, frozen=True):
    turn_id: str
    cancelled: bool


class OptionChosen(Shape, frozen=True):
    key: OptionKey
    value: str


class CommandOutcome(Shape, frozen=True):
    command: ContextCommand
    state: Literal["completed", "unknown"]
    error: str | None = None


class ImportReport(Shape, frozen=True, omit_defaults=False):
    """`added` counts items. `warnings` lists the first of `warning_count`."""

    added: int = 0
    warnings: tuple[str, ...] = ()
    warning_count: int = 0


class Match(Shape, frozen=True):
    """Every second piece of `excerpt` is what was searched for."""

    session_id: str
    title: str
    item_id: str
    sequence: int
    at: int
    kind: str
    excerpt: tuple[str, ...]


class Found(Shape, frozen=True):
    """Unless it is `complete`, the index is still catching up."""

    matches: tuple[Match, ...]
    next_cursor: int | None
    complete: bool
