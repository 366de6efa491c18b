"""A task: a session that may not have started yet, and what became of it."""

from __future__ import annotations

from typing import Literal

from moorage.events.model.base import Shape

Outcome = Literal["landed", "ready", "needsPerson", "failed", "cancelled", "running", "waiting"]


class Batch(Shape, frozen=True):
    """`id` is the same for each run of one file. At most `parallel` of its tasks work at once."""

    id: str
    name: str
    parallel: int | None = None


class Standing(Shape, frozen=True):
    """`reason` is one line. Once it `is_done`, the tasks that come after it may start."""

    outcome: Outcome
    reason: str | None = None
    is_done: bool = False


class TaskView(Shape, frozen=True):
    """What clients see of a session that has been through the queue."""

    standing: Standing
    name: str | None = None
    batch: Batch | None = None
    priority: int = 0
    after: tuple[str, ...] = ()
    started_at: int | None = None
