"""A session as clients see it."""

from __future__ import annotations

from typing import Literal

from moorage.events.model.answers import AnswerCheck
from moorage.events.model.base import Shape
from moorage.events.model.caps import Halt
from moorage.events.model.conversation import Capabilities, ProviderHandle
from moorage.events.model.fallbacks import Fallback, Stint
from moorage.events.model.goal import Goal
from moorage.events.model.items import Approval, Question
from moorage.events.model.landing import Landing
from moorage.events.model.places import AccountHome, Clone, Delay, Location, Placement, Worktree
from moorage.events.model.settings import Settings
from moorage.events.model.spending import Cost
from moorage.events.model.tasks import TaskView
from moorage.events.model.todos import Todo
from moorage.events.model.usage import ContextUse

Source = Literal["client", "task", "guardian"]
Flag = Literal["waitingOnApproval", "waitingOnUserInput"]
SegmentReason = Literal["start", "compact", "clear", "restart"]


class SessionStatus(Shape, frozen=True):
    """With `subagents`, the agent's own sub-agents are at work, whether or not a turn runs.

    `waiting_on` says what holds back its agent, its next turn or its end.
    """

    type: Literal["notLoaded", "idle", "active", "systemError"]
    active_flags: tuple[Flag, ...] | None = None
    waiting_for: Delay | None = None
    subagents: bool = False
    waiting_on: str | None = None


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
    has_checkpoints: bool = False
    task: TaskView | None = None
    landing: Landing | None = None
    cost: Cost | None = None  # its own, without its threads' and reviewers'
    halt: Halt | None = None  # the cap that holds its work back
    fallbacks: tuple[Fallback, ...] = ()
    earlier_agents: tuple[Stint, ...] = ()
    failure: str | None = None  # why its last work failed, until it is given more
    answer_check: AnswerCheck | None = None
    retries_at: int | None = None  # when its goal is tried again, after a fault that should pass
    todos: tuple[Todo, ...] = ()
    is_planning: bool = False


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
