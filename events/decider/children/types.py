"""The state, events, inputs and effects of passing something on to children."""

from __future__ import annotations

from typing import Literal

from moorage.events.model.base import Value
from moorage.events.model.effects import Effect, Result
from moorage.events.model.operation import Once
from moorage.events.model.refusals import Refusal
from moorage.events.model.results import Archived

Action = Literal["archive", "unarchive", "delete"]


class SetArchived(Once, frozen=True, tag="set_archived"):
    """A parent names in `along_with` the session at which the archiving began."""

    archived: bool
    along_with: str | None = None


class Delete(Once, frozen=True, tag="delete"):
    discard: bool = False


class ListChildren(Effect, frozen=True):
    parent: str
    only_reviewers: bool


class ChildrenListed(Result, frozen=True, tag="children_listed"):
    session_ids: tuple[str, ...]


class CascadeBegan(Value, frozen=True, tag="children.cascade_began"):
    """`report` is what the session has to say of itself to the operation that waits for this."""

    cascade_id: str
    action: Action
    root: str
    operation_id: str | None = None
    report: Archived = Archived()


class ChildrenFound(Value, frozen=True, tag="children.found"):
    session_ids: tuple[str, ...]


class ChildReplied(Value, frozen=True, tag="children.replied"):
    session_id: str
    report: Archived
    refusal: Refusal | None = None


class CascadeEnded(Value, frozen=True, tag="children.cascade_ended"):
    pass


ChildrenEvent = CascadeBegan | ChildrenFound | ChildReplied | CascadeEnded


class Cascade(Value, frozen=True):
    """`waiting` has the children that are yet to reply, and is None until they are listed."""

    id: str
    action: Action
    root: str
    operation_id: str | None
    began_at: int
    report: Archived
    waiting: tuple[str, ...] | None = None
    refusal: Refusal | None = None  # the first of a child's
