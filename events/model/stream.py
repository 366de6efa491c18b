"""What every kind of stream has: a state, commits, rows in the index, and word from the host."""

from __future__ import annotations

from typing import Generic, Literal, NamedTuple, TypeVar

import msgspec

from moorage.events.model.base import Value

Given = TypeVar("Given")
Fact = TypeVar("Fact")

# Of the host, in order or not, or of the one stream in it.
Outage = Literal["stop", "crash", "fault"]


# The names in the index. A session is found by its parent's id, by a directory that it needs,
# by its title, and by the short ids of the approvals that the Guardian has to do with.
PARENT, DIRECTORY, TITLE, GUARDED, ALARMS = "parent", "directory", "title", "guarded", "alarm"
# For the queue: the sessions that wait, those that could start, in their order, and those at work;
# by what they come after; by their key, their batch, and a batch that they keep from being over.
QUEUED, READY, WORKING, AFTER = "queued", "ready", "working", "after"
QUEUED_UNDER = "queued-under"  # a thread that waits, by the root that bounds its number
TASK_KEY, BATCH, BATCH_OPEN = "task", "batch", "batch-open"
# Sessions whose work a cap holds back, by that halt.
HALTED = "halted"
# The queue's own: that it is paused, and each batch whose end is yet to be told.
PAUSED, BATCH_UNTOLD = "paused", "batch-untold"


class Stream(Value, frozen=True):
    position: int = 0
    active_at: int = 0  # the time of the last commit, restarts of the host aside


class Record(msgspec.Struct, Generic[Given, Fact], frozen=True):
    """One commit of a log: an input, and what was decided about it."""

    position: int
    at: int
    rules: int
    input: Given
    events: tuple[Fact, ...]


class Row(NamedTuple):
    """Lets a stream be found by `text` in the index of that `name`."""

    name: str
    text: str


class Restored(Value, frozen=True, tag="restored"):
    """The store was put back from a backup, so whatever happened since is unknown."""

    epoch: str
