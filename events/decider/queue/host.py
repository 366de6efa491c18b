"""The host's side of the queue: its pause, a run of like failures, and the end of a batch."""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec.structs import replace

from moorage.events.decider.operations import rules as operations
from moorage.events.decider.queue import show
from moorage.events.decider.queue.types import (
    BatchEnded,
    BatchIsOver,
    BatchNoted,
    PauseSet,
    Queue,
    SetPaused,
    StreakSet,
    TaskEnded,
)
from moorage.events.decider.schema import QueueDraft, QueueState
from moorage.events.model import envelope
from moorage.events.model.slice import Slice
from moorage.events.model.stream import BATCH_UNTOLD, PAUSED, Row
from moorage.events.model.tasks import Pause

FAILURES_THAT_PAUSE = 3
# What differs between two reports of one fault: paths, ids, times and counts.
_PARTICULARS = re.compile(r"(?<!\S)\S*[/\d]\S*")


def set_paused(draft: QueueDraft, command: SetPaused) -> None:
    own = draft.state.queue
    if command.is_paused != (own.pause is not None):
        draft.emit(PauseSet(Pause(draft.now_ms) if command.is_paused else None))
    operations.acknowledge(draft, command.operation)


def task_ended(draft: QueueDraft, told: TaskEnded) -> None:
    noted = draft.state.queue.batches.get(told.batch_id or "")
    if told.batch_id and (noted is None or told.created_at < noted.since):
        draft.emit(BatchNoted(told.batch_id, told.session_id, told.created_at))
    _count_failure(draft, told)
    operations.acknowledge(draft, told.operation)


def _count_failure(draft: QueueDraft, told: TaskEnded) -> None:
    own, cause = draft.state.queue, told.ending.cause
    if cause is None:
        has_worked = told.ending.outcome not in ("cancelled", "waiting")
        if has_worked and own.streak.session_ids:
            draft.emit(StreakSet())
    elif own.pause is None:
        kind = envelope.digest(_PARTICULARS.sub("", cause).split())[:16]
        earlier = own.streak.session_ids if own.streak.kind == kind else ()
        failed = tuple(dict.fromkeys((*earlier, told.session_id)))
        draft.emit(StreakSet(kind, failed))
        if len(failed) >= FAILURES_THAT_PAUSE:
            reason = f"{len(failed)} tasks in a row failed alike: {cause}"
            draft.emit(PauseSet(Pause(draft.now_ms, reason, told.session_id)))


def batch_is_over(draft: QueueDraft, given: BatchIsOver) -> None:
    if noted := draft.state.queue.batches.get(given.batch_id):
        draft.emit(BatchEnded(noted))


def index(state: QueueState) -> Iterator[Row]:
    if state.queue.pause:
        yield Row(PAUSED, "")
    yield from (Row(BATCH_UNTOLD, batch_id) for batch_id in state.queue.batches)


def evolve(own: Queue, event: object, at: int) -> Queue:
    match event:
        case PauseSet(pause):
            return replace(own, pause=pause, streak=StreakSet())
        case StreakSet():
            return replace(own, streak=event)
        case BatchNoted(batch_id):
            return replace(own, batches={**own.batches, batch_id: event})
        case BatchEnded(noted):
            left = {key: each for key, each in own.batches.items() if key != noted.batch_id}
            return replace(own, batches=left)
    return own


SLICE = Slice[QueueState](
    "queue",
    evolve,
    inputs={SetPaused: set_paused, TaskEnded: task_ended, BatchIsOver: batch_is_over},
    index=index,
    show=show.SHOW_HOST,
)
