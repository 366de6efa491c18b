"""The state, events, inputs and effects of rewinding."""

from __future__ import annotations

from typing import Literal

from moorage.events.model.base import Value
from moorage.events.model.checkpoints import Digest, Missing, Shelf
from moorage.events.model.conversation import ForkPoint
from moorage.events.model.effects import Effect, Result
from moorage.events.model.identity import Identity
from moorage.events.model.operation import Once


class Destination(Value, frozen=True):
    """A checkpoint's files, and its conversation: a `point` to branch from, or a `digest`."""

    turn: int
    name: str
    point: ForkPoint | None
    digest: Digest | None
    notes: tuple[str, ...]


class RewindInPlace(Once, frozen=True, tag="rewind_in_place"):
    to: Destination


class InheritanceTaken(Value, frozen=True, tag="rewind.inherited"):
    """A fork begins with another session's checkpoints, which are yet to be put on its shelf."""

    source: Shelf
    names: tuple[str, ...]
    lay: str | None
    digest: Digest | None
    moved_from: str | None
    notes: tuple[str, ...]


class RewindBegan(Value, frozen=True, tag="rewind.began"):
    operation_id: str
    to: Destination


class RewindStepped(Value, frozen=True, tag="rewind.stepped"):
    step: Literal["saving", "restoring"]


class FilesBrought(Value, frozen=True, tag="rewind.files_brought"):
    """`notes` are all that the person is told of it. With `error`, it was left half done."""

    notes: tuple[str, ...]
    error: str | None = None


class RewindEnded(Value, frozen=True, tag="rewind.ended"):
    pass


RewindEvent = InheritanceTaken | RewindBegan | RewindStepped | FilesBrought | RewindEnded


class InPlace(Value, frozen=True):
    operation_id: str
    to: Destination
    step: Literal["stopping", "saving", "restoring", "recording"] = "stopping"
    error: str | None = None


class Rewinding(Value, frozen=True):
    """`digest` and `moved_from` are told to its agent. `notes` are those of the latest rewind."""

    inheriting: InheritanceTaken | None = None
    in_place: InPlace | None = None
    digest: Digest | None = None
    moved_from: str | None = None
    notes: tuple[str, ...] = ()

    @property
    def is_laying(self) -> bool:
        return self.inheriting is not None and self.inheriting.lay is not None


class BringFiles(Effect, frozen=True):
    """Takes over the checkpoints in `inheriting`, or else restores `name` over `present`."""

    identity: Identity
    shelf: Shelf
    is_leaving: bool
    inheriting: InheritanceTaken | None = None
    present: str = ""
    name: str = ""


class Brought(Result, frozen=True, tag="brought"):
    """`left` has the first of the `left_count` files that are not as in the checkpoint."""

    left: tuple[Missing, ...] = ()
    left_count: int = 0
    error: str | None = None
