"""A task: a session that may not have started yet, and what became of it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal

from moorage.events.model.base import Shape
from moorage.events.model.triggers import TaskTrigger

MAX_TASKS, MAX_AFTER, MAX_PRIORITY = 10_000, 10_000, 1_000_000

Outcome = Literal["landed", "ready", "needsPerson", "failed", "cancelled", "running", "waiting"]


class TaskBatch(Shape, frozen=True):
    """`id` is the same for each run of one file. At most `parallel` of its tasks work at once."""

    id: str
    name: str
    parallel: int | None = None


class Task(Shape, frozen=True):
    """What a session brings to the queue. `after` has the ids of the sessions that it waits for.

    Adding a task with the `key` of an earlier one gives that one, and `request` tells whether that
    is only a repeat of the call that added it.
    """

    key: str | None = None
    request: str | None = None
    name: str | None = None
    batch: TaskBatch | None = None
    priority: int = 0
    after: tuple[str, ...] = ()
    timeout_seconds: float | None = None
    trigger: TaskTrigger | None = None


class Standing(Shape, frozen=True):
    """`reason` is one line. Once it `is_done`, the tasks that come after it may start.

    One that `is_held_up` waits for a task that will not be done unless a person acts.
    """

    outcome: Outcome
    reason: str | None = None
    is_done: bool = False
    is_held_up: bool = False


class TaskView(Shape, frozen=True):
    """What clients see of a session that has been through the queue.

    `after` has those that it still waits for. While it is in the queue, it has `waiting_since`.
    """

    standing: Standing
    name: str | None = None
    batch: TaskBatch | None = None
    priority: int = 0
    after: tuple[str, ...] = ()
    started_at: int | None = None
    waiting_since: int | None = None
    request: str | None = None
    trigger: TaskTrigger | None = None


class Limits(Shape, frozen=True):
    """How many sessions may work at once, in all and for each agent."""

    total: int | None = None
    by_agent: Mapping[str, int] = {}

    @property
    def is_set(self) -> bool:
        return self.total is not None or bool(self.by_agent)


class InLine(Shape, frozen=True):
    """A session in the queue. `waiting_for` completes "Waiting for"."""

    session_id: str
    title: str
    waiting_for: str
    agent: str
    priority: int
    since: int
    after: tuple[str, ...] = ()
    batch: str | None = None


class Pause(Shape, frozen=True):
    """With a `reason`, the host paused the queue itself, after `session_id` had failed."""

    since: int
    reason: str | None = None
    session_id: str | None = None
