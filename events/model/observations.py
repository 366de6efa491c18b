"""What a provider reports about its agent, in terms that name no agent. Already redacted."""

from __future__ import annotations

from typing import Any, Literal

import msgspec

from moorage.events.model.agent_commands import AgentCommand
from moorage.events.model.caps import Cap, Halt
from moorage.events.model.conversation import Capabilities, Choice, Model, ProviderHandle
from moorage.events.model.items import (
    Approval,
    Message,
    PastItem,
    Phase,
    Question,
    Role,
    Status,
    ToolCall,
    TurnError,
)
from moorage.events.model.places import Delay, Workplace
from moorage.events.model.reviews import Terms
from moorage.events.model.rules import Ruling
from moorage.events.model.session import Flag
from moorage.events.model.spending import Charge, QuotaWindow
from moorage.events.model.todos import Todo, TodoStatus
from moorage.events.model.usage import ContextUse, Usage


class _Observation(msgspec.Struct, frozen=True, omit_defaults=True):
    pass


class Spawned(_Observation, frozen=True, tag="spawned"):
    pid: int
    started_at: float


class Ready(_Observation, frozen=True, tag="ready"):
    handle: ProviderHandle
    models: tuple[Model, ...]
    default: Choice
    capabilities: Capabilities = Capabilities()


class Declared(_Observation, frozen=True, tag="declared"):
    """The agent can do more, or less, than it said when it became ready."""

    capabilities: Capabilities


class Marked(_Observation, frozen=True, tag="marked"):
    """How far the conversation has come. `mark` is the codec's own, and comes back in `Open`."""

    handle: ProviderHandle
    mark: str | None = None


class Background(_Observation, frozen=True, tag="background"):
    """Work that is no part of a turn. That of sub-agents is `awaited`, as a turn would be."""

    live: bool
    awaited: bool = False


class LaunchFailed(_Observation, frozen=True, tag="launch_failed"):
    """The agent runs but cannot serve. `lasting` says that another try would end the same way."""

    cause: str
    lasting: bool


class Gone(_Observation, frozen=True, tag="gone"):
    """The agent and all that it started have ended. Unless `seen`, nobody knows how or when."""

    cause: str
    seen: bool = True
    lasting: bool = False


class Unproved(_Observation, frozen=True, tag="unproved"):
    """The agent should be gone, but that cannot be shown."""

    cause: str


class Delayed(_Observation, frozen=True, tag="delayed"):
    """The agent cannot be started or reached for now. With None, it can again."""

    delay: Delay | None


class Placed(_Observation, frozen=True, tag="placed"):
    workplace: Workplace


class WorktreeReady(_Observation, frozen=True, tag="worktree_ready"):
    pass


class Receipt(_Observation, frozen=True):
    """Where a message stands in the agent's own conversation."""

    turn_id: str | None
    provider_item_id: str


class StartAccepted(_Observation, frozen=True, tag="start_accepted"):
    """If it is `unsaved`, the agent would forget it by dying before it reports `Saved`."""

    attempt_id: str
    receipt: Receipt
    unsaved: bool = False


class SteerTaken(_Observation, frozen=True, tag="steer_taken"):
    attempt_id: str


RefusedWhy = Literal["rejected", "unsteerable", "turn_changed", "busy"]


class AttemptRefused(_Observation, frozen=True, tag="attempt_refused"):
    attempt_id: str
    why: RefusedWhy
    reason: str


class Echoed(_Observation, frozen=True, tag="echoed"):
    message_id: str
    receipt: Receipt


class Saved(_Observation, frozen=True, tag="saved"):
    """The agent's history has the message. This matters only once it dies, so it can wait."""

    message_id: str


class LookedUp(_Observation, frozen=True, tag="looked_up"):
    """Which messages the history holds. Absence counts only if all of it was read."""

    lookup_id: str
    found: dict[str, Receipt]
    complete: bool


class TurnBegan(_Observation, frozen=True, tag="turn_began"):
    turn_id: str
    message_id: str | None = None


class Limit(_Observation, frozen=True):
    """Why a turn failed through no fault of its own. `resume_at` is when to go on unasked.

    With `new_key`, another key would mend it, and only a new process would read one.
    """

    kind: Literal["usage", "overload", "passing", "login"]
    resume_at: int | None = None
    new_key: bool = False


class TurnFinished(_Observation, frozen=True, tag="turn_finished"):
    turn_id: str | None
    status: Literal["completed", "interrupted", "failed"] | None
    error: TurnError | None = None
    limit: Limit | None = None


class StatusChanged(_Observation, frozen=True, tag="status_changed"):
    active: bool
    flags: tuple[Flag, ...] = ()


class StatusRead(_Observation, frozen=True, tag="status_read"):
    """The answer to `ReadStatus`, whose `about` it repeats. `active` is None if there was none."""

    read_id: str
    about: str | None
    active: bool | None
    flags: tuple[Flag, ...] = ()
    latest: TurnFinished | None = None


class ItemBegan(_Observation, frozen=True, tag="item_began"):
    """The agent is at work on something that has nothing to show yet."""

    turn_id: str | None


class TextGrew(_Observation, frozen=True, tag="text_grew"):
    item_id: str
    turn_id: str | None
    role: Role
    text: str
    phase: Phase | None = None


class MessageDone(_Observation, frozen=True, tag="message_done"):
    """A finished message. With `streamed`, its text is what has grown so far, and is left out.

    `was` is the id that it grew under, if the agent names a message only at its end.
    """

    item_id: str
    turn_id: str | None
    body: Message
    streamed: bool = False
    was: str | None = None


class ToolSeen(_Observation, frozen=True, tag="tool_seen"):
    """`foreign` marks the work of a sub-agent, which is no part of the session's turn."""

    item_id: str
    turn_id: str | None
    body: ToolCall
    foreign: bool = False


class OutputGrew(_Observation, frozen=True, tag="output_grew"):
    item_id: str
    text: str


class Noted(_Observation, frozen=True, tag="noted"):
    item_id: str | None
    turn_id: str | None
    body: Status


class TodosListed(_Observation, frozen=True, tag="todos_listed"):
    todos: tuple[Todo, ...]


class TodoChanged(_Observation, frozen=True, tag="todo_changed"):
    """It adds the entry if that is new. What is None stays as it is."""

    id: str
    text: str | None = None
    status: TodoStatus | Literal["deleted"] | None = None


class CommandsListed(_Observation, frozen=True, tag="commands_listed"):
    commands: tuple[AgentCommand, ...]


class Recalled(_Observation, frozen=True, tag="recalled"):
    """Earlier items, from an agent that has no transcript to read but plays its history back."""

    entries: tuple[PastItem, ...]


class Asked(_Observation, frozen=True, tag="asked"):
    """An `elicitation` grants no rights, so it is accepted where nobody is there to answer."""

    request: str
    turn_id: str | None
    body: Approval | Question
    elicitation: bool = False
    foreign: bool = False
    terms: Terms | None = None
    ruling: Ruling | None = None  # the provider adds it, since it takes the whole action


class Withdrawn(_Observation, frozen=True, tag="withdrawn"):
    request: str


class AnswerSent(_Observation, frozen=True, tag="answer_sent"):
    request: str


class UsageReported(_Observation, frozen=True, tag="usage_reported"):
    """`total` counts from the start of the agent's conversation."""

    total: Usage
    context_tokens: int
    context_window: int | None


class UsageAdded(_Observation, frozen=True, tag="usage_added"):
    """From an agent that counts each request alone. `use` is None if it gave no reading."""

    added: Usage
    use: ContextUse | None


class Charged(_Observation, frozen=True, tag="charged"):
    """The codec gives the agent's own figure in dollars, if any. The provider adds the price.

    A long request may have a dearer rate. `hour_cache_write` is the part of the cache writes that
    is kept for an hour, which has too.
    """

    charge: Charge
    is_one_request: bool = False
    hour_cache_write: int = 0


class Serving(_Observation, frozen=True, tag="serving"):
    """The model that its requests go to from now on, under the name that its charges will have."""

    model: str
    priced_by_agent: bool = False


class QuotaRead(_Observation, frozen=True, tag="quota_read"):
    """Those of the account's windows that the agent has just told of."""

    windows: tuple[QuotaWindow, ...]


class CapsRead(_Observation, frozen=True, tag="caps_read"):
    """The host's own word, from its book. Nobody has been told yet of the caps that are `near`.

    It comes ahead of an input, or in one commit with what an agent reported.
    """

    halt: Halt | None = None
    near: tuple[Cap, ...] = ()


class Compacted(_Observation, frozen=True, tag="compacted"):
    pass


class Cleared(_Observation, frozen=True, tag="cleared"):
    handle: ProviderHandle


class CommandFailed(_Observation, frozen=True, tag="command_failed"):
    cause: str


class Called(_Observation, frozen=True, tag="called"):
    """Of one of the host's own tools. `arguments` is None if they were too large.

    They are the agent's words, which must be passed on as written, so they are not redacted.
    `call_id` is the same for a repeat of the whole call, if the agent gives its calls ids.
    """

    request: str
    call_id: str | None
    tool: str
    arguments: Any


class CallWithdrawn(_Observation, frozen=True, tag="call_withdrawn"):
    request: str


class ReplySent(_Observation, frozen=True, tag="reply_sent"):
    request: str


class Inspected(_Observation, frozen=True, tag="inspected"):
    step_id: str
    status: Literal["idle", "active", "notLoaded"]
    can_rebind: bool


class Stepped(_Observation, frozen=True, tag="stepped"):
    """A step of a reload has ended. `retained` says which old setting is still in force."""

    step_id: str
    error: str | None = None
    retained: Literal["provider", "environment"] | None = None
    handle: ProviderHandle | None = None


CallObservation = Called | CallWithdrawn | ReplySent
ReloadObservation = Inspected | Stepped
ProcessObservation = (
    Spawned | Ready | Declared | Marked | Background | LaunchFailed | Gone | Unproved | Delayed
)
WorkspaceObservation = Placed | WorktreeReady
DeliveryObservation = StartAccepted | SteerTaken | AttemptRefused | Echoed | Saved | LookedUp
TurnObservation = TurnBegan | TurnFinished | StatusChanged | StatusRead
OutputObservation = ItemBegan | TextGrew | MessageDone | ToolSeen | OutputGrew | Noted | Recalled
PromptObservation = Asked | Withdrawn | AnswerSent
ContextObservation = UsageReported | UsageAdded | Compacted | Cleared | CommandFailed
SpendingObservation = Charged | Serving | QuotaRead
TodoObservation = TodosListed | TodoChanged
Observation = (
    ProcessObservation
    | TodoObservation
    | CommandsListed
    | SpendingObservation
    | CapsRead
    | WorkspaceObservation
    | DeliveryObservation
    | TurnObservation
    | OutputObservation
    | PromptObservation
    | ContextObservation
    | CallObservation
    | ReloadObservation
)
