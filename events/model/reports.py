"""The morning's report."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Literal

from msgspec.structs import replace

from moorage.events.model.base import Shape
from moorage.events.model.caps import Halt
from moorage.events.model.checkpoints import Changes
from moorage.events.model.fallbacks import Stint
from moorage.events.model.landing import Landing
from moorage.events.model.spending import Cost
from moorage.events.model.tasks import Outcome, Pause
from moorage.events.model.triggers import TaskTrigger

Step = Literal[
    "approve", "answer", "land", "retry", "resume", "open", "diff", "show", "attach", "queue"
]
ORDER: tuple[Outcome, ...] = (
    "needsPerson",
    "failed",
    "ready",
    "landed",
    "cancelled",
    "running",
    "waiting",
)


class Declined(Shape, frozen=True):
    """What a headless session was not allowed, or not told."""

    item_id: str
    action: str
    by: Literal["guardian", "host", "rule"]
    reason: str | None


class NextStep(Shape, frozen=True):
    """`command` is what to type, or for `open` a URL. `session_id` names another to act on."""

    kind: Step
    command: str
    session_id: str | None = None


class ReportRow(Shape, frozen=True):
    """One session. `changes` is None where they are not known, and `check` if it has none.

    `declined` has the first of `declined_count`. `tokens` and `cost` include its threads'.
    `number` rises with each session that is made.
    """

    session_id: str
    title: str
    outcome: Outcome
    next: NextStep
    agent: str
    updated_at: int
    number: int
    reason: str | None = None
    changes: Changes | None = None
    check: str | None = None
    check_passed: bool | None = None
    seconds: int = 0
    tokens: int = 0
    declined: tuple[Declined, ...] = ()
    declined_count: int = 0
    landing: Landing | None = None
    cost: Cost | None = None
    halt: Halt | None = None
    earlier_agents: tuple[Stint, ...] = ()
    trigger: TaskTrigger | None = None


class Report(Shape, frozen=True):
    """`counts` includes the rows that were left out. With a `next_cursor`, it is one page.

    `pause` is the queue's, if it is paused.
    """

    since: int
    rows: tuple[ReportRow, ...]
    counts: dict[Outcome, int]
    next_cursor: str | None
    pause: Pause | None = None


def rank(outcome: Outcome, kind: Step, updated_at: int, number: int) -> tuple[int, bool, int]:
    """Within an outcome, what there is something to do about comes first. The queue is in the
    order of arrival, and all else has the newest first."""
    age = number if outcome == "waiting" else -updated_at
    return ORDER.index(outcome), kind in ("diff", "show", "queue"), age


def rank_of_row(row: ReportRow) -> tuple[int, bool, int]:
    return rank(row.outcome, row.next.kind, row.updated_at, row.number)


def joined(pages: Sequence[Report]) -> Report:
    rows = sorted((row for page in pages for row in page.rows), key=rank_of_row)
    counts = sum((Counter(page.counts) for page in pages), Counter[Outcome]())
    return replace(pages[-1], rows=tuple(rows), counts=dict(counts))
