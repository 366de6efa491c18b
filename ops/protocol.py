"""The wire protocol: every method with its params and result, and the notifications.

`python -m moorage.ops.protocol` prints its JSON Schema.
"""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from typing import Annotated, Any, Generic, Literal, TypeVar

import msgspec

from moorage.events.model.base import AbsolutePath, Environment, Name, Nothing, Prose, Shape
from moorage.events.model.conversation import OptionKey, Options, ProviderHandle
from moorage.events.model.goal import Goal, GoalChange, GoalResult
from moorage.events.model.items import (
    Assessment,
    Block,
    ContextCommand,
    ImageBlock,
    Item,
    Review,
    TextBlock,
    Turn,
)
from moorage.events.model.pages import Batch, Cursor, Direction, Page, ResetReason
from moorage.events.model.places import LOCAL, AccountHome, Location, Placement
from moorage.events.model.refusals import Refusal
from moorage.events.model.results import (
    Attached,
    Cancelled,
    CommandOutcome,
    Found,
    ImportReport,
    OptionChosen,
    Overridden,
    Responded,
    Sent,
)
from moorage.events.model.session import Activity, Segment, Session, Waiting
from moorage.events.model.session import Source as SessionSource
from moorage.events.model.settings import Configured, Settings, SettingsPatch
from moorage.events.model.usage import ContextUse, Usage
from moorage.events.projections import notifications

STRUCTURED = "agent-session.structured.v1"
APPEND = "agent-session.append.v1"
HOST_ID = LOCAL

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
HOST_FAULT = -32603
NAMED_ERROR = -32000
ERROR_NAMES = {
    PARSE_ERROR: "parse_error",
    INVALID_REQUEST: "invalid_request",
    METHOD_NOT_FOUND: "method_not_found",
    INVALID_PARAMS: "invalid_params",
    HOST_FAULT: "host_fault",
}

MAX_BLOCKS_BYTES = 256 * 1024
MAX_RECORDED_BYTES = MAX_RENDERED_CHARS = 1024 * 1024
MAX_QUERY_CHARS = 500
SESSION_ID_PATTERN = r"^[A-Za-z0-9_-]{8,128}(?![\s\S])"

SessionId = Annotated[str, msgspec.Meta(pattern=SESSION_ID_PATTERN)]
Limit = Annotated[int, msgspec.Meta(ge=1, le=200)]
Counter = Annotated[int, msgspec.Meta(ge=0, le=2**53)]
Reference = Annotated[str, msgspec.Meta(max_length=1024)]
Worktree = Annotated[str, msgspec.Meta(pattern=r"^(id|path):[^\x00]+$", max_length=4101)]

P = TypeVar("P", bound=Shape)
R = TypeVar("R")


class InitializeParams(Shape, frozen=True):
    client_id: Name
    client_capabilities: Annotated[tuple[Name, ...], msgspec.Meta(max_length=64)]
    auth_token: str | None = None
    client_kind: Name | None = None


class Initialized(Shape, frozen=True):
    """`browser_key` is given for a one-time code, as the token to use from then on."""

    host_id: str
    capabilities: tuple[str, ...]
    browser_id: str | None = None
    browser_key: str | None = None


class Envelope(Shape, frozen=True):
    session_id: SessionId
    client_operation_id: str
    expected_runtime_fence: Counter | None
    payload_fingerprint: str


class MutationParams(Shape, frozen=True):
    envelope: Envelope


class ResumeFrom(Shape, frozen=True):
    provider_handle: ProviderHandle


class Repository(Shape, frozen=True):
    url: Annotated[str, msgspec.Meta(min_length=1, max_length=2048)]
    ref: Annotated[str, msgspec.Meta(min_length=1, max_length=256)] | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(r"(?:/|[\w\[][^/]*:)[^\x00-\x1f\x7f]+", self.url):
            raise ValueError("a repository is named by a URL or an absolute path")
        if re.match(r"(?i)https?://[^/]*@|\w+://[^/]*:[^/]*@", self.url):
            raise ValueError("a repository's URL must hold no login; git's own is used")
        if self.ref and not re.fullmatch(r"\w[^\x00-\x20\x7f:*?\[\\]*", self.ref):
            raise ValueError("a ref is a branch, a tag or a commit")


class CreateParams(MutationParams, frozen=True):
    """Names the workspace with `worktree`, with `repository`, or with the params of `ensure`."""

    agent: Name
    worktree: Worktree | None = None
    resume_from: ResumeFrom | None = None
    settings: Settings = Settings()
    location: Location | None = None
    provider: Name | None = None
    account_home: AccountHome | None = None
    runtime_kind: Literal["native"] | None = None
    provider_handle: ProviderHandle | None = None
    idempotency_key: Name | None = None
    launch_env: Environment | None = None
    new_worktree: bool = False
    repository: Repository | None = None
    placement: Placement | None = None

    def __post_init__(self) -> None:
        attaching = (self.location, self.provider, self.account_home, self.runtime_kind)
        is_named = self.worktree or self.repository
        if any((*attaching, self.provider_handle)) if is_named else not all(attaching):
            raise ValueError("give `worktree` or `repository`, or else the params of `ensure`")
        if self.repository and (self.worktree or self.resume_from):
            raise ValueError("`repository` is for a new conversation, in place of `worktree`")
        if self.placement and (self.resume_from or not is_named):
            raise ValueError("`placement` is for a new conversation")
        if self.new_worktree and (self.resume_from or not self.worktree):
            raise ValueError("`newWorktree` is for a new conversation, in a `worktree`")


class ImportParams(MutationParams, frozen=True):
    """With no `path`, the conversation is read from the agent's home."""

    agent: Name
    provider_handle: ProviderHandle
    worktree: Worktree
    path: AbsolutePath | None = None
    settings: Settings = Settings()
    launch_env: Environment | None = None


class EnsureParams(MutationParams, frozen=True):
    location: Location
    provider: Name
    agent: Name
    account_home: AccountHome
    runtime_kind: Literal["native"]
    provider_handle: ProviderHandle | None


class UserMessage(Shape, frozen=True):
    kind: Literal["message"]
    role: Literal["user"]
    blocks: Annotated[tuple[Block, ...], msgspec.Meta(min_length=1, max_length=64)]

    def __post_init__(self) -> None:
        if len(msgspec.json.encode(self.blocks)) > MAX_BLOCKS_BYTES:
            raise ValueError("a message may be at most 256 KiB as JSON")
        if all(isinstance(each, TextBlock) and not each.text.strip() for each in self.blocks):
            raise ValueError("a message must not be blank")


class SendParams(MutationParams, frozen=True):
    body: UserMessage
    delivery: Literal["queue-if-active"] | None = None
    idempotency_key: Name | None = None
    launch_env: Environment | None = None


class AnswerParams(MutationParams, frozen=True):
    item_id: Reference
    expected_revision: Counter
    option_id: Prose


class ApprovalParams(AnswerParams, frozen=True):
    reason: Annotated[str, msgspec.Meta(max_length=16_384)] | None = None


class CancelParams(MutationParams, frozen=True):
    """With `subagents`, those that are at work are stopped even if the turn has ended."""

    turn_id: Reference
    subagents: bool = False


class SetOptionParams(MutationParams, frozen=True):
    key: OptionKey
    value: Reference


class CommandParams(MutationParams, frozen=True):
    command: ContextCommand


class CodeReviewParams(MutationParams, frozen=True):
    idempotency_key: Name | None = None
    launch_env: Environment | None = None


class ForkParams(MutationParams, frozen=True):
    """The envelope names the new session."""

    source_session_id: SessionId
    launch_env: Environment | None = None


class GoalParams(MutationParams, frozen=True):
    change: GoalChange
    launch_env: Environment | None = None


class ConfigureParams(MutationParams, frozen=True):
    settings: SettingsPatch
    launch_env: Environment | None = None


class ToolParams(Shape, frozen=True):
    """A task tool's call from outside, as if by a session that `create` made of these params.

    `call_id` has the form of an operation id, and makes a repeat safe.
    """

    call_id: Annotated[str, msgspec.Meta(pattern=r"^[0-9]{13}-[0-9a-f]{32}$")]
    tool: Name
    arguments: dict[str, Any]
    agent: Name
    worktree: Worktree
    settings: Settings = Settings()
    launch_env: Environment | None = None


class ToolResult(Shape, frozen=True):
    text: str
    failed: bool


class CurrentGoal(Shape, frozen=True):
    goal: Goal | None


class Diff(Shape, frozen=True):
    """`source` is "journal" outside a repository, where only the agent's own edits are known."""

    diff: str
    source: Literal["git", "journal"]
    truncated: bool


class OverrideParams(MutationParams, frozen=True):
    item_id: Reference
    revoke: bool = False


class InputText(Shape, frozen=True):
    type: Literal["input_text"]
    text: str


class _Recorded(msgspec.Struct, frozen=True, tag_field="type"):
    """These have the names of OpenAI's Responses API."""


class RecordedMessage(_Recorded, frozen=True, tag="message"):
    role: Literal["user"]
    content: Annotated[tuple[InputText, ...], msgspec.Meta(min_length=1, max_length=64)]


class RecordedCall(_Recorded, frozen=True, tag="function_call"):
    name: Name
    call_id: Reference
    arguments: str


class RecordedOutput(_Recorded, frozen=True, tag="function_call_output"):
    call_id: Reference
    output: str


RecordedItem = RecordedMessage | RecordedCall | RecordedOutput
RecordedItems = Annotated[tuple[RecordedItem, ...], msgspec.Meta(min_length=1, max_length=64)]


def _check_size(items: tuple[RecordedItem, ...]) -> None:
    if len(msgspec.json.encode(items)) > MAX_RECORDED_BYTES:
        raise ValueError("recorded items may be at most 1 MiB as JSON")


class InjectParams(MutationParams, frozen=True):
    items: RecordedItems

    def __post_init__(self) -> None:
        _check_size(self.items)


class PastApproval(Shape, frozen=True):
    session_id: SessionId
    item_id: Reference


class TrialParams(Shape, frozen=True):
    """Either a past `approval`, or `items` that end in a call, as if `agent` made it."""

    approval: PastApproval | None = None
    items: RecordedItems | None = None
    agent: Name | None = None
    worktree: Worktree | None = None
    launch_env: Environment | None = None

    def __post_init__(self) -> None:
        made_up = (self.items, self.agent, self.worktree)
        if any(made_up) if self.approval else not all(made_up):
            raise ValueError("give `approval`, or else `items`, `agent` and `worktree`")
        _check_size(self.items or ())


class Tried(Shape, frozen=True):
    """With no `review.assessment`, `cause` says why. `usage` is the reviewer's."""

    review: Review
    usage: Usage
    cause: str | None = None


class Assessed(Shape, frozen=True):
    call_id: str
    assessment: Assessment


class GuardedParams(Shape, frozen=True):
    id: Name | None = None


class Policy(Shape, frozen=True):
    policy: str


class MutationResult(Shape, Generic[R], frozen=True):
    """With `ok` it has all but `refusal`; without, only that."""

    ok: bool
    replayed: bool | None = None
    fence: int | None = None
    cursor: Cursor | None = None
    value: R | None = None
    refusal: Refusal | None = None


class SessionParams(Shape, frozen=True):
    session_id: SessionId


class DeleteParams(SessionParams, frozen=True):
    discard_changes: bool = False


class SubscribeParams(SessionParams, frozen=True):
    cursor: Cursor | None = None
    reviewer_events: bool = False


class UnsubscribeParams(SessionParams, frozen=True):
    subscription_id: str | None = None


class HistoryParams(SessionParams, frozen=True):
    direction: Direction
    cursor: Cursor | None = None
    limit: Limit = 40

    def __post_init__(self) -> None:
        if self.direction != "tail" and self.cursor is None:
            raise ValueError(f"`{self.direction}` needs a cursor")


class SetTitleParams(SessionParams, frozen=True):
    title: Annotated[str, msgspec.Meta(max_length=500)]


class ListParams(Shape, frozen=True):
    archived: bool = False
    source_kinds: tuple[SessionSource, ...] = ("client", "task")
    limit: Limit = 40
    cursor: Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{32}$")] | None = None


class FindParams(Shape, frozen=True):
    name: Annotated[str, msgspec.Meta(max_length=1024, pattern=r"\S")]


class Named(Shape, frozen=True):
    """The first 200 of `total`."""

    sessions: tuple[Session, ...]
    total: int


class HostSubscribeParams(Shape, frozen=True):
    session_id: SessionId | None = None


class InspectParams(Shape, frozen=True):
    path: AbsolutePath
    agent: Name | None = None


class TranscriptsParams(Shape, frozen=True):
    agent: Name | None = None
    conversation_id: Name | None = None
    limit: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 40
    launch_env: Environment | None = None


class StopParams(Shape, frozen=True):
    keep_agents: bool = False


class Subscription(Shape, frozen=True):
    subscription_id: str


class Unsubscribed(Shape, frozen=True):
    unsubscribed: bool


class History(Shape, frozen=True):
    ok: bool
    page: Page
    reset: ResetReason | None = None


class SessionList(Shape, frozen=True):
    sessions: tuple[Session, ...]
    next_cursor: str | None


class LatestTurn(Shape, frozen=True):
    """`failure` is the first since the session was last idle: of a turn, or to take a message."""

    turn: Turn | None
    failure: str | None = None


class OutputParams(SessionParams, frozen=True):
    sequence: Annotated[int, msgspec.Meta(ge=1, le=2**53)]


class Output(Shape, frozen=True):
    """Unless it is `complete`, the output was longer than what is kept."""

    text: str
    complete: bool


class UsageReport(Shape, frozen=True):
    total: Usage
    context: ContextUse | None


class Insights(Shape, frozen=True):
    segments: tuple[Segment, ...]


class Approvals(Shape, frozen=True):
    approvals: tuple[Waiting, ...]


class Transcript(Shape, frozen=True):
    """An agent's own conversation. `session_id` holds it if it is `imported`, and else would."""

    agent: str
    provider_handle: ProviderHandle
    path: str | None
    cwd: str | None
    cwd_exists: bool
    title: str
    updated_at: int
    session_id: str
    imported: bool


class Transcripts(Shape, frozen=True):
    transcripts: tuple[Transcript, ...]
    total: int


class ImportProgress(Shape, frozen=True):
    """`share` runs from 0 to 1, and is None unless a transcript is being read."""

    share: float | None


class HandedOff(Shape, frozen=True):
    """How to resume the conversation in the agent's own terminal program."""

    command: tuple[str, ...]
    cwd: str
    env: dict[str, str]


class NodeAgent(Shape, frozen=True):
    session_id: str
    agent: str
    source: SessionSource
    cpus: float
    memory_mib: int


class Node(Shape, frozen=True):
    """`cpus` and `memory_mib` are all that it offers. `agents` are this host's."""

    name: str
    state: Literal["up", "starting", "lost", "unusable"]
    address: str
    labels: dict[str, str]
    cpus: float
    memory_mib: int
    agents: tuple[NodeAgent, ...]
    trouble: str | None = None

    @property
    def cpus_reserved(self) -> float:
        return sum(each.cpus for each in self.agents)


class Nodes(Shape, frozen=True):
    """`trouble` says why the cluster as a whole cannot be used."""

    has_cluster: bool
    nodes: tuple[Node, ...]
    trouble: str | None = None


class Trouble(Shape, frozen=True):
    """What an operator has to mend. `subject` is such as "settings", "store" or "node NAME"."""

    subject: str
    text: str


class HostDescription(Shape, frozen=True):
    """The defaults are in the command line's words."""

    version: str
    agents: tuple[str, ...]
    default_agent: str
    default_approvals: str
    default_sandbox: str | None
    workspaces: dict[str, str]
    home: str
    has_cluster: bool = False
    troubles: tuple[Trouble, ...] = ()


class Source(Shape, frozen=True):
    """`name` is that of a language or a file. A diff is the hunks of one file."""

    kind: Literal["markdown", "code", "diff"]
    text: Prose
    name: Reference = ""


class RenderParams(Shape, frozen=True):
    texts: Annotated[tuple[Source, ...], msgspec.Meta(max_length=200)]

    def __post_init__(self) -> None:
        if sum(len(each.text) for each in self.texts) > MAX_RENDERED_CHARS:
            raise ValueError(f"the texts may have {MAX_RENDERED_CHARS:,} characters in all")


class Rendered(Shape, frozen=True):
    """None stands for a text that took too long."""

    html: tuple[str | None, ...]


class SearchParams(Shape, frozen=True):
    text: Annotated[str, msgspec.Meta(max_length=MAX_QUERY_CHARS)]
    session_id: SessionId | None = None
    limit: Limit = 40
    cursor: Counter | None = None


class TimelineParams(SessionParams, frozen=True):
    """The latest page, the one `before` a position, or the causes of the entry `why`."""

    before: Counter | None = None
    why: Annotated[str, msgspec.Meta(pattern=r"^[0-9]{1,15}(\.[0-9]{1,9})?$")] | None = None


class TimelineEntry(Shape, frozen=True):
    seq: str
    at: int
    party: str
    who: str
    kind: str
    text: str
    trouble: bool


class Timeline(Shape, frozen=True):
    entries: tuple[TimelineEntry, ...]
    before: int | None


class UploadParams(SessionParams, frozen=True):
    data: bytes


class ImageParams(Shape, frozen=True):
    path: AbsolutePath


class Image(Shape, frozen=True):
    media_type: str
    data: bytes


class NoticesParams(Shape, frozen=True):
    after: Counter | None = None


class Notice(Shape, frozen=True):
    number: int
    kind: notifications.Kind
    session_id: str
    at: int
    title: str
    text: str


class Notices(Shape, frozen=True):
    """`reached` is the next call's `after`."""

    notifications: tuple[Notice, ...]
    reached: int


class Invitation(Shape, frozen=True):
    url: str
    expires_at: int


class Browser(Shape, frozen=True):
    id: str
    name: str
    created_at: int
    last_seen_at: int


class BrowserList(Shape, frozen=True):
    browsers: tuple[Browser, ...]


class RevokeParams(Shape, frozen=True):
    id: Name


class _SessionFrame(Shape, frozen=True, tag_field="type"):
    session_id: str
    fence: int
    host_now: int


class SnapshotFrame(_SessionFrame, frozen=True, tag="snapshot"):
    page: Page


class BatchFrame(_SessionFrame, frozen=True, tag="batch"):
    batch: Batch


class ResetFrame(_SessionFrame, frozen=True, tag="reset"):
    reset: ResetReason
    page: Page


class ReviewerFrame(Shape, frozen=True, tag_field="type", tag="reviewer"):
    session_id: str
    reviewer_session_id: str
    turn_id: str | None
    item: Item


class EndFrame(Shape, frozen=True, tag_field="type", tag="end"):
    reason: Literal["closed", "lagged", "shutdown"]


class HostFrame(Shape, frozen=True, tag_field="type", tag="changes"):
    """`sessions` are those that changed, at first the newest 200. `approvals` is always whole."""

    host_now: int
    sessions: tuple[Session, ...]
    removed_session_ids: tuple[str, ...]
    approvals: tuple[Waiting, ...]


Frame = SnapshotFrame | BatchFrame | ResetFrame | ReviewerFrame | HostFrame | EndFrame


class Notification(Shape, frozen=True):
    """The params of `agentSession.event` and `host.event`."""

    subscription_id: str
    event: Frame


@dataclass(frozen=True)
class Method(Generic[P, R]):
    name: str
    params: type[P]
    result: type[R]


def _session(name: str, params: type[P], result: type[R]) -> Method[P, R]:
    return Method(f"agentSession.{name}", params, result)


INITIALIZE = Method("initialize", InitializeParams, Initialized)
CREATE = _session("create", CreateParams, MutationResult[Attached])
ENSURE = _session("ensure", EnsureParams, MutationResult[Attached])
SEND = _session("send", SendParams, MutationResult[Sent])
APPROVE = _session("respondToApproval", ApprovalParams, MutationResult[Responded])
ANSWER = _session("respondToQuestion", AnswerParams, MutationResult[Responded])
CANCEL = _session("cancel", CancelParams, MutationResult[Cancelled])
SET_OPTION = _session("setOption", SetOptionParams, MutationResult[OptionChosen])
COMMAND = _session("conversationCommand", CommandParams, MutationResult[CommandOutcome])
CODE_REVIEW = _session("codeReview", CodeReviewParams, MutationResult[Sent])
OVERRIDE = _session("overrideDenial", OverrideParams, MutationResult[Overridden])
INJECT = _session("injectItems", InjectParams, MutationResult[Nothing])
GUARDIAN_REVIEW = _session("guardianReview", SessionParams, Assessed)
THREAD_GOAL = _session("threadGoal", GoalParams, MutationResult[GoalResult])
GOAL = _session("goal", SessionParams, CurrentGoal)
CONFIGURE = _session("configure", ConfigureParams, MutationResult[Configured])
FORK = _session("fork", ForkParams, MutationResult[Attached])
DIFF = _session("diff", SessionParams, Diff)
OPTIONS = _session("options", SessionParams, Options)
SUBSCRIBE = _session("subscribe", SubscribeParams, Subscription)
UNSUBSCRIBE = _session("unsubscribe", UnsubscribeParams, Unsubscribed)
HISTORY = _session("history", HistoryParams, History)
DESCRIBE = _session("describe", SessionParams, Session)
LIST = _session("list", ListParams, SessionList)
FIND = _session("find", FindParams, Named)
TURN = _session("turn", SessionParams, LatestTurn)
OUTPUT = _session("output", OutputParams, Output)
ACTIVITY = _session("activity", SessionParams, Activity)
USAGE = _session("usage", SessionParams, UsageReport)
INSIGHTS = _session("insights", SessionParams, Insights)
SET_TITLE = _session("setTitle", SetTitleParams, Nothing)
CLOSE = _session("close", SessionParams, Nothing)
ARCHIVE = _session("archive", SessionParams, Nothing)
UNARCHIVE = _session("unarchive", SessionParams, Nothing)
DELETE = _session("delete", DeleteParams, Nothing)
IMPORT = _session("import", ImportParams, MutationResult[ImportReport])
IMPORT_PROGRESS = _session("importProgress", SessionParams, ImportProgress)
HAND_OFF = _session("handOff", SessionParams, HandedOff)
PICK_UP = _session("pickUp", SessionParams, Nothing)
TRANSCRIPTS = Method("transcripts.list", TranscriptsParams, Transcripts)
INSPECT = Method("transcripts.inspect", InspectParams, Transcript)
APPROVALS = Method("approvals.list", Nothing, Approvals)
GUARDED = Method("approvals.guarded", GuardedParams, Approvals)
TRIAL = Method("guardian.trial", TrialParams, Tried)
POLICY = Method("guardian.policy", Nothing, Policy)
CALL_TOOL = Method("tools.call", ToolParams, ToolResult)
TIMELINE = _session("timeline", TimelineParams, Timeline)
UPLOAD_IMAGE = _session("uploadImage", UploadParams, ImageBlock)
READ_IMAGE = Method("images.read", ImageParams, Image)
RENDER = Method("text.render", RenderParams, Rendered)
SEARCH = Method("text.search", SearchParams, Found)
NOTICES = Method("notifications.list", NoticesParams, Notices)
INVITE = Method("browsers.invite", Nothing, Invitation)
BROWSERS = Method("browsers.list", Nothing, BrowserList)
REVOKE = Method("browsers.revoke", RevokeParams, Nothing)
HOST_DESCRIBE = Method("host.describe", Nothing, HostDescription)
NODES = Method("nodes.list", Nothing, Nodes)
HOST_SUBSCRIBE = Method("host.subscribe", HostSubscribeParams, Subscription)
HOST_UNSUBSCRIBE = Method("host.unsubscribe", Subscription, Unsubscribed)
HOST_STOP = Method("host.stop", StopParams, Nothing)

METHODS: dict[str, Method[Any, Any]] = {
    method.name: method for method in list(globals().values()) if isinstance(method, Method)
}


def json_schema() -> str:
    types = [kind for method in METHODS.values() for kind in (method.params, method.result)]
    (notification, *schemas), definitions = msgspec.json.schema_components([Notification, *types])
    pairs = zip(METHODS, schemas[::2], schemas[1::2], strict=True)
    document = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "Moorage protocol",
        "methods": {name: {"params": params, "result": result} for name, params, result in pairs},
        "notifications": dict.fromkeys(("agentSession.event", "host.event"), notification),
        "$defs": definitions,
    }
    return json.dumps(document, indent=1)


if __name__ == "__main__":
    print(json_schema())
