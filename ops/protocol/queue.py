"""Tasks, and the queue in which they wait."""

from __future__ import annotations

from typing import Annotated, Literal

import msgspec

from moorage.events.model.answers import SchemaText
from moorage.events.model.base import (
    AbsolutePath,
    Environment,
    FilePath,
    Name,
    Nothing,
    Prose,
    Shape,
)
from moorage.events.model.caps import Usd
from moorage.events.model.fallbacks import Fallbacks
from moorage.events.model.goal import Budget, CheckCommand
from moorage.events.model.items import ImageBlock, TextBlock
from moorage.events.model.landing import LandingPlan
from moorage.events.model.places import Placement
from moorage.events.model.projects import ShellCommand
from moorage.events.model.settings import Sandbox
from moorage.events.model.tasks import MAX_AFTER, MAX_PRIORITY, MAX_TASKS, InLine, Pause
from moorage.ops.protocol.base import Method, MutationParams, MutationResult, session_method
from moorage.ops.protocol.delivery import UserMessage
from moorage.ops.protocol.lifecycle import Repository, Revision

Priority = Annotated[int, msgspec.Meta(ge=-MAX_PRIORITY, le=MAX_PRIORITY)]
Parallel = Annotated[int, msgspec.Meta(ge=1, le=MAX_TASKS)]


class NewTask(Shape, frozen=True):
    """It works in `cwd`, or in a clone of `repository`. What is not given is the host's default.

    Each of `after` is the `name` of a task in the same call, or a session's id. With `issue`, the
    text is that issue's, and is quoted to the agent as another's word. `land` implies `worktree`
    and `goal`, as `budget` and `check` imply `goal`.
    """

    text: str
    cwd: AbsolutePath | None = None
    name: Name | None = None
    title: Annotated[str, msgspec.Meta(max_length=500)] | None = None
    issue: Annotated[int, msgspec.Meta(ge=1, le=2**53)] | None = None
    images: Annotated[tuple[ImageBlock, ...], msgspec.Meta(max_length=63)] = ()
    after: Annotated[tuple[Name, ...], msgspec.Meta(max_length=MAX_AFTER)] = ()
    priority: Priority = 0
    timeout_seconds: Annotated[float, msgspec.Meta(ge=0, le=10**9)] | None = None
    agent: Name | None = None
    model: Name | None = None
    effort: Name | None = None
    approvals: Literal["ask", "guardian", "never"] | None = None
    headless: bool | None = None
    sandbox: Sandbox | None = None
    confine_check: bool | None = None
    goal: bool = False
    budget: Budget | None = None
    check: CheckCommand | None = None
    land: LandingPlan | None = None
    worktree: bool = False
    base: Revision | None = None
    branch: Revision | None = None
    setup: ShellCommand | None = None
    repository: Repository | None = None
    placement: Placement | None = None
    max_cost: Usd | None = None
    fallbacks: Fallbacks = ()
    instructions: Prose | None = None
    command_env: Environment | None = None
    output_schema: SchemaText | None = None

    def __post_init__(self) -> None:
        UserMessage("message", "user", (TextBlock(self.text), *self.images))
        if not self.text.strip():
            raise ValueError("a task must not be blank")
        if (self.cwd is None) == (self.repository is None):
            raise ValueError("give either `cwd` or `repository`")
        if self.repository and (self.base or self.branch):
            raise ValueError("`base` and `branch` are for a worktree; a repository has `ref`")


class Backlog(Shape, frozen=True):
    """`file` names it, and is never read. With `again`, its finished tasks are added anew.

    `max_cost` is for all its tasks together. It counts anew for tasks that are added once the
    earlier ones have ended.
    """

    file: FilePath
    parallel: Parallel | None = None
    again: bool = False
    max_cost: Usd | None = None


class AddTasksParams(Shape, frozen=True):
    """All are stored, or none. A repeat with the same `request_id` adds nothing.

    With a `backlog` they are a batch: each has a worktree and works unattended, and one that an
    earlier call has added from that file is not added again.
    """

    request_id: Name
    tasks: Annotated[tuple[NewTask, ...], msgspec.Meta(min_length=1, max_length=MAX_TASKS)]
    backlog: Backlog | None = None
    dry_run: bool = False
    launch_env: Environment | None = None


class AddedTask(Shape, frozen=True, omit_defaults=False):
    """In a dry run, one that would be added has no `session_id`."""

    session_id: str | None
    name: str
    added: bool


class AddedTasks(Shape, frozen=True):
    """`unstored` names the variables of `launchEnv` that a restart of the host would lose."""

    tasks: tuple[AddedTask, ...]
    warnings: tuple[str, ...] = ()
    unstored: tuple[str, ...] = ()
    parallel: int | None = None


class QueueParams(Shape, frozen=True):
    limit: Annotated[int, msgspec.Meta(ge=0, le=2**53)] | None = None


class Queue(Shape, frozen=True):
    """`waiting` is in the order in which they would start, and has up to `limit` of `total`."""

    waiting: tuple[InLine, ...]
    total: int
    working: int
    pause: Pause | None = None


class PauseParams(Shape, frozen=True):
    paused: bool


class RetryParams(MutationParams, frozen=True):
    launch_env: Environment | None = None


ADD_TASKS = Method("queue.add", AddTasksParams, AddedTasks)
QUEUE = Method("queue.list", QueueParams, Queue)
PAUSE_QUEUE = Method("queue.setPaused", PauseParams, Nothing)
CANCEL_TASK = session_method("cancelTask", MutationParams, MutationResult[Nothing])
RETRY = session_method("retry", RetryParams, MutationResult[Nothing])
