"""The state, events and inputs of the queue, in a session and in the host's own stream."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal

from moorage.events.model.base import Value
from moorage.events.model.identity import Prerequisite
from moorage.events.model.items import Block, Origin
from moorage.events.model.operation import Once
from moorage.events.model.tasks import Limits, Outcome, Pause, Task

QUEUE_ADDRESS = "queue:host"


class Rationing(Value, frozen=True, tag="rationing"):
    """Whether the host now has a limit or a pause, so that new work must ask for a slot."""

    is_on: bool


class Admit(Value, frozen=True, tag="admit"):
    """The store takes it only if there is still room under `limits`. `working` is for replay."""

    limits: Limits
    working: int


class PrerequisiteChanged(Value, frozen=True, tag="prerequisite_changed"):
    """It is `done`, or it is under way, or it has a `trouble` that completes "which"."""

    session_id: str
    done: Prerequisite | None = None
    trouble: str | None = None


class CancelTask(Once, frozen=True, tag="cancel_task"):
    pass


class RetryTask(Once, frozen=True, tag="retry_task"):
    pass


QueueCommand = CancelTask | RetryTask
FromQueue = Rationing | Admit | PrerequisiteChanged


class Ending(Value, frozen=True):
    """`cause` is set for a failure that would strike any other task as well."""

    outcome: Outcome
    is_done: bool = False
    cause: str | None = None


class TaskAdded(Value, frozen=True, tag="queue.task_added"):
    task: Task


class RationingSet(Value, frozen=True, tag="queue.rationing_set"):
    is_on: bool


class WaitBegan(Value, frozen=True, tag="queue.wait_began"):
    pass


class WaitEnded(Value, frozen=True, tag="queue.wait_ended"):
    """With no slot: it needs none, or it has no work any more."""


class SlotTaken(Value, frozen=True, tag="queue.slot_taken"):
    """With no `working`, a person's answer took it, which no limit holds up."""

    working: int | None = None
    limit: int | None = None


class SlotFreed(Value, frozen=True, tag="queue.slot_freed"):
    pass


class PrerequisiteMet(Value, frozen=True, tag="queue.prerequisite_met"):
    done: Prerequisite


class PrerequisiteTroubled(Value, frozen=True, tag="queue.prerequisite_troubled"):
    session_id: str
    trouble: str | None


Stop = Literal["cancelled", "timedOut"]


class TaskStopped(Value, frozen=True, tag="queue.task_stopped"):
    why: Stop


class TaskRetried(Value, frozen=True, tag="queue.task_retried"):
    pass


class EndingSet(Value, frozen=True, tag="queue.ending_set"):
    """With no `ending`, it goes on after all."""

    id: str
    ending: Ending | None


class EndingTold(Value, frozen=True, tag="queue.ending_told"):
    pass


QueueEvent = (
    TaskAdded
    | RationingSet
    | WaitBegan
    | WaitEnded
    | SlotTaken
    | SlotFreed
    | PrerequisiteMet
    | PrerequisiteTroubled
    | TaskStopped
    | TaskRetried
    | EndingSet
    | EndingTold
)


class Unmet(Value, frozen=True):
    """A message that no turn has yet carried through, which a retry sends again."""

    id: str
    blocks: tuple[Block, ...]
    origin: Origin | None = None
    is_taken: bool = False


class LastTurn(Value, frozen=True):
    started_at: int
    was_interrupted: bool = False


class Place(Value, frozen=True):
    """A session's place in the queue. `awaited` has each prerequisite's trouble, by its id."""

    task: Task | None = None
    is_rationed: bool = False
    waiting_since: int | None = None
    has_slot: bool = False
    started_at: int | None = None
    awaited: Mapping[str, str | None] = {}
    stopped: Stop | None = None
    unmet: tuple[Unmet, ...] = ()
    last_turn: LastTurn | None = None
    ending: Ending | None = None
    untold: tuple[str, int] | None = None  # the ending's id and time, until the queue has it


class TaskEnded(Once, frozen=True, tag="task_ended"):
    session_id: str
    ending: Ending
    batch_id: str | None
    created_at: int


class SetPaused(Once, frozen=True, tag="set_queue_paused"):
    is_paused: bool


class BatchIsOver(Value, frozen=True, tag="batch_is_over"):
    batch_id: str


class PauseSet(Value, frozen=True, tag="queue.pause_set"):
    pause: Pause | None


class StreakSet(Value, frozen=True, tag="queue.streak_set"):
    """The latest tasks to end, which all failed in the way that `kind` is a digest of."""

    kind: str = ""
    session_ids: tuple[str, ...] = ()


class BatchNoted(Value, frozen=True, tag="queue.batch_noted"):
    """`session_id` is its oldest task to have ended since it was last summed up."""

    batch_id: str
    session_id: str
    since: int


class BatchEnded(Value, frozen=True, tag="queue.batch_ended"):
    noted: BatchNoted


HostEvent = PauseSet | StreakSet | BatchNoted | BatchEnded


class Queue(Value, frozen=True):
    """Who waits and who works is in the sessions' own states, so this stays small."""

    pause: Pause | None = None
    streak: StreakSet = StreakSet()
    batches: Mapping[str, BatchNoted] = {}
