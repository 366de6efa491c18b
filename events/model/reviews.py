"""The values that a review is made of. They are stored, so a new field needs a default."""

from __future__ import annotations

from typing import Any

from moorage.events.model.base import Shape
from moorage.events.model.conversation import ForkPoint

BYTES_PER_TOKEN = 4
MAX_ACTION_TOKENS = 16_000
MAX_ACTION_BYTES = MAX_ACTION_TOKENS * BYTES_PER_TOKEN
MAX_ATTEMPTS = 3
BEYOND_SANDBOX = {"beyondSandbox": True}


class Action(Shape, frozen=True):
    """What an agent asks to do."""

    tool: str
    arguments: Any
    directory: str
    permissions: Any = None
    justification: str | None = None


class Terms(Shape, frozen=True):
    """What the log holds of the action behind an approval. `key` is the same for a repeat of it."""

    key: str
    oversized: bool = False
    required: bool = False  # its tool is always reviewed
    takes_reason: bool = False  # a denial can tell the agent why


class Held(Shape, frozen=True):
    """Names an action that a session's link holds unredacted while its request is open."""

    request: str
    key: str


class Subject(Shape, frozen=True):
    """A recorded call or a past approval, which is assessed and never run."""

    session_id: str
    item_id: str


class Seen(Shape, frozen=True):
    """How much of a journal a reviewer has been shown. `open_ids` were still open or queued."""

    sequence: int = 0
    open_ids: tuple[str, ...] = ()


class Brief(Shape, frozen=True):
    """`basis` is a digest of the policy, the standing instructions, and who reviews.

    `worn` names the standing reviewer if it has died or filled its context.
    """

    basis: str
    agent: str
    seen: Seen
    model: str | None = None
    worn: str | None = None


class Assignment(Shape, frozen=True):
    """One attempt. The reviewer goes on from `after`, where it had been shown `since`."""

    id: str
    reviewer_id: str
    brief: Brief
    after: ForkPoint | None = None
    since: Seen = Seen()


class Fault(Shape, frozen=True):
    """Why an attempt gave no verdict. With `spoils`, its reviewer is of no more use."""

    cause: str
    passing: bool
    spoils: bool = False
    retry_after_ms: int = 0
