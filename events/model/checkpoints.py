"""A session's files at the end of each turn."""

from __future__ import annotations

from moorage.events.model.base import Shape, Value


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


class Capture(Value, frozen=True):
    """Files that are kept on a shelf under `name`, and how they differ from the capture before.

    With no `name`, it failed. `missing` has the first of `missing_count`.
    """

    name: str | None
    head: str | None = None
    files: int = 0
    insertions: int = 0
    deletions: int = 0
    missing: tuple[Missing, ...] = ()
    missing_count: int = 0


def failed(reason: str) -> Capture:
    return Capture(None, missing=(Missing(None, reason),), missing_count=1)
