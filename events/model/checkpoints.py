"""A session's files at the end of each turn."""

from __future__ import annotations

from moorage.events.model.base import Shape, Value
from moorage.events.model.conversation import ForkPoint


class Checkout(Shape, frozen=True):
    """The git work tree at `top` is captured into `store`, which its whole repository shares."""

    top: str
    store: str


class Shelf(Value, frozen=True):
    """One session's part of a store."""

    store: str
    key: str


class Missing(Shape, frozen=True):
    """A file that a checkpoint lacks or, with no `path`, all of them."""

    path: str | None
    reason: str


class FileChange(Shape, frozen=True):
    """A binary file has no counts. `was` is its earlier path, if it was renamed."""

    path: str
    insertions: int | None
    deletions: int | None
    was: str | None = None


class Changes(Shape, frozen=True):
    """A difference in numbers, with the first of the test files that it deletes."""

    files: int
    insertions: int
    deletions: int
    deleted_tests: tuple[str, ...] = ()


class Capture(Value, frozen=True):
    """Files that are kept on a shelf under `name`, and how they differ from the capture before.

    With no `name`, it failed. `missing` has the first of `missing_count`. `in_all` is how they
    differ from the first capture.
    """

    name: str | None
    head: str | None = None
    files: int = 0
    insertions: int = 0
    deletions: int = 0
    missing: tuple[Missing, ...] = ()
    missing_count: int = 0
    in_all: Changes | None = None


def failed(reason: str) -> Capture:
    return Capture(None, missing=(Missing(None, reason),), missing_count=1)


class Moment(Value, frozen=True):
    """What a checkpoint is of. `point` is the conversation by then, and None while that is empty.

    Turn 0 is the start. A rewind in place takes two numbers: for the files that it found, and for
    those that it left, which has `rewound_to`.
    """

    turn: int
    point: ForkPoint | None = None
    turn_id: str | None = None
    prompt_item_id: str | None = None
    rewound_to: int | None = None


class Kept(Value, frozen=True):
    moment: Moment
    capture: Capture
    at: int


class Digest(Value, frozen=True):
    """What an agent is told in place of a conversation that it cannot cut, from that turn on."""

    text: str
    since_turn: int


class Inheritance(Value, frozen=True):
    """What a fork takes of its original's checkpoints. Its new worktree gets the files of `lay`."""

    source: Shelf
    kept: tuple[Kept, ...]
    digest: Digest | None = None
    lay: str | None = None
    moved_from: str | None = None
    notes: tuple[str, ...] = ()


class Rewound(Shape, frozen=True):
    """The session to go on with. After a rewind in place, rewinding to `undo` takes that back."""

    session_id: str
    notes: tuple[str, ...] = ()
    undo: int | None = None


class Trial(Shape, frozen=True):
    """A command's run on one checkpoint, with the end of its output."""

    turn: int
    exit_code: int
    output: str


class Bisection(Shape, frozen=True, omit_defaults=False):
    """It has ended once it is `doing` nothing, and only then has an answer or an `error`.

    `turn` is the first that is known to fail, and `last_good` the latest that passes. Any
    between them were skipped or missing, and are `undecided`.
    """

    id: str
    command: str
    doing: str | None
    trials: tuple[Trial, ...]
    turn: int | None
    last_good: int | None
    undecided: tuple[int, ...]
    error: str | None
