"""How the queue is told."""

from __future__ import annotations

from typing import Any

from moorage.events.decider.queue.types import (
    BatchEnded,
    EndingSet,
    HostEvent,
    PauseSet,
    PrerequisiteMet,
    PrerequisiteTroubled,
    QueueEvent,
    SlotFreed,
    SlotTaken,
    StreakSet,
    TaskAdded,
    TaskRetried,
    TaskStopped,
    WaitBegan,
)
from moorage.events.model.show import Cause, Show, Story, Told, latest
from moorage.events.model.tasks import Task
from moorage.events.text.wording import OUTCOME_WORDS, short_id

KIND = "session"


def _added(task: Task) -> str:
    name = f"the task {task.name}" if task.name else "a task"
    source = f" from {task.batch.name}" if task.batch else ""
    after = f", after {', '.join(map(short_id, task.after[:10]))}" if task.after else ""
    return f"queues {name}{source}{after}"


def words(event: QueueEvent, story: Story) -> Told:
    match event:
        case TaskAdded(Task(trigger=by)) if by:
            return Told("host", KIND, f"queues a task of the {by.kind} {by.name}, for {by.cause}")
        case TaskAdded(task):
            return Told("person", KIND, _added(task))
        case WaitBegan():
            return Told("host", KIND, "has it wait in the queue")
        case SlotTaken(working, limit) if working is not None:
            under = f" of at most {limit}" if limit is not None else ""
            return Told("host", KIND, f"admits it, with {working}{under} at work")
        case SlotTaken():
            return Told("host", KIND, "lets it go on without waiting for a slot")
        case SlotFreed():
            return Told("host", KIND, "frees its slot")
        case PrerequisiteMet(done):
            return Told("host", KIND, f"sees that {short_id(done.session_id)} is done")
        case PrerequisiteTroubled(own, trouble) if trouble:
            return Told(
                "host", KIND, f"keeps it waiting for {short_id(own)}, which {trouble}", True
            )
        case TaskStopped("cancelled"):
            return Told("person", KIND, "cancels the task")
        case TaskStopped():
            return Told("host", KIND, "stops the task, whose time is up", True)
        case TaskRetried():
            return Told("person", KIND, "retries the task")
        case EndingSet(ending=ending) if ending:
            return Told("host", KIND, f"counts the task as: {OUTCOME_WORDS[ending.outcome]}")
    return Told("host", KIND, None)


def cause(event: QueueEvent, commit: Any) -> Cause | None:
    if isinstance(event, SlotTaken):
        return latest(WaitBegan, PrerequisiteMet)
    return latest(TaskAdded) if isinstance(event, PrerequisiteMet | PrerequisiteTroubled) else None


def host_words(event: HostEvent, story: Story) -> Told:
    match event:
        case PauseSet(None):
            return Told("person", KIND, "resumes the queue")
        case PauseSet(pause) if pause and pause.reason:
            return Told("host", KIND, f"pauses the queue. {pause.reason}", True)
        case PauseSet():
            return Told("person", KIND, "pauses the queue")
        case StreakSet(session_ids=failed) if failed:
            return Told(
                "host", KIND, f"counts a like failure in {', '.join(map(short_id, failed))}"
            )
        case BatchEnded(noted):
            return Told("host", KIND, f"sums up the batch of {short_id(noted.session_id)}")
    return Told("host", KIND, None)


SHOW = Show(QueueEvent, words, cause)
SHOW_HOST = Show(HostEvent, host_words)
