"""Following a session or the whole host, and the frames that follow."""

from __future__ import annotations

from typing import Literal

from moorage.events.model.base import Shape
from moorage.events.model.items import Item
from moorage.events.model.pages import Batch, Cursor, Page, ResetReason
from moorage.events.model.session import Session, Waiting
from moorage.ops.protocol.base import Method, SessionId, SessionParams, session_method


class SubscribeParams(SessionParams, frozen=True):
    cursor: Cursor | None = None
    reviewer_events: bool = False


class UnsubscribeParams(SessionParams, frozen=True):
    subscription_id: str | None = None


class HostSubscribeParams(Shape, frozen=True):
    session_id: SessionId | None = None


class Subscription(Shape, frozen=True):
    subscription_id: str


class Unsubscribed(Shape, frozen=True):
    unsubscribed: bool


class _SessionFrame(Shape, frozen=True, tag_field="type"):
    session_id: str
    fence: int
    host_now: int


class SnapshotFrame(_SessionFrame, frozen=True, tag="snapshot"):
    page: Page


class BatchFrame(_SessionFrame, frozen=True, tag="batch"):
    batch: Batch


class ResetFrame(_SessionFrame, frozen=True, tag="reset"):
    reset: ResetReason
    page: Page


class ReviewerFrame(Shape, frozen=True, tag_field="type", tag="reviewer"):
    session_id: str
    reviewer_session_id: str
    turn_id: str | None
    item: Item


class EndFrame(Shape, frozen=True, tag_field="type", tag="end"):
    reason: Literal["closed", "lagged", "shutdown"]


class HostFrame(Shape, frozen=True, tag_field="type", tag="changes"):
    """`sessions` are those that changed, at first the newest 200. `approvals` is always whole."""

    host_now: int
    sessions: tuple[Session, ...]
    removed_session_ids: tuple[str, ...]
    approvals: tuple[Waiting, ...]


Frame = SnapshotFrame | BatchFrame | ResetFrame | ReviewerFrame | HostFrame | EndFrame


class Notification(Shape, frozen=True):
    """The params of `agentSession.event` and `host.event`."""

    subscription_id: str
    event: Frame


SUBSCRIBE = session_method("subscribe", SubscribeParams, Subscription)
UNSUBSCRIBE = session_method("unsubscribe", UnsubscribeParams, Unsubscribed)
HOST_SUBSCRIBE = Method("host.subscribe", HostSubscribeParams, Subscription)
HOST_UNSUBSCRIBE = Method("host.unsubscribe", Subscription, Unsubscribed)
