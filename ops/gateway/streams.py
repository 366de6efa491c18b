"""The frames of a subscription, each read from the store when its subscriber can take it."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Iterable, Iterator
from itertools import islice

from moorage.actors.runtime.shared import Runtime
from moorage.events.decider.delivery.types import MessagesAccepted
from moorage.events.decider.output.types import MessageWritten, ToolAbandoned, ToolWritten
from moorage.events.decider.schema import Commit
from moorage.events.decider.turns.types import TurnEnded
from moorage.events.model.edits import message_item_id
from moorage.events.model.pages import Cursor
from moorage.events.model.session import Session
from moorage.ops import protocol
from moorage.ops.hub import Hub
from moorage.ops.protocol import EndFrame, Frame
from moorage.storage import queries
from moorage.storage.errors import DamagedError
from moorage.storage.log import Change
from moorage.storage.pages import MAX_PAGE_ITEMS, Feed, Pages, UnusableCursorError
from moorage.storage.tables import Transaction

REVIEWER_FRAMES_HELD = 1024  # they are live only, so a subscriber that lags loses the oldest


async def session_frames(
    runtime: Runtime, hub: Hub, params: protocol.SubscribeParams, *, appends: bool
) -> AsyncGenerator[Frame]:
    feed = Feed(params.cursor or Cursor("", 0), appends=appends)
    session_id, fence = params.session_id, None
    with hub.watch(params.session_id.lower()) as watch:
        if params.reviewer_events and runtime.tuning.guardian.recorded_items:
            watch.relayed = deque(maxlen=REVIEWER_FRAMES_HELD)
        while True:
            while watch.relayed and fence is not None:
                yield watch.relayed.popleft()
            # Noted before the read, so that the read has all that came before the end.
            end = (
                EndFrame("closed") if watch.closed else EndFrame("shutdown") if hub.ending else None
            )
            streamed, watch.streamed = watch.streamed, []
            if streamed and fence is not None and not end and (batch := feed.grown_by(streamed)):
                yield protocol.BatchFrame(session_id, fence, runtime.now_ms(), batch)
                await watch.next_change()
                continue
            try:
                with runtime.store.read() as txn:
                    pages = queries.pages(txn, params.session_id)
                    session_id = pages.summary.session.session_id
                    snapshot = fence is None and params.cursor is None
                    frame = _next_frame(feed, pages, fence, runtime.now_ms(), snapshot=snapshot)
            except (queries.NoSessionError, DamagedError):
                yield EndFrame("closed")
                return
            feed.note_end(pages)
            if frame:
                fence = frame.fence
                yield frame
            if feed.cursor.sequence < pages.journal.sequence or watch.relayed:
                await asyncio.sleep(0)  # a long catch-up lets other clients in between frames
                continue
            if end:
                yield end
                return
            await watch.next_change()


def _next_frame(
    feed: Feed, pages: Pages, known_fence: int | None, now_ms: int, *, snapshot: bool
) -> protocol.SnapshotFrame | protocol.BatchFrame | protocol.ResetFrame | None:
    session = pages.summary.session
    header = (session.session_id, session.fence, now_ms)
    if snapshot:
        return protocol.SnapshotFrame(*header, feed.restart(pages))
    if feed.cursor == pages.cursor(pages.journal.sequence) and session.fence == known_fence:
        return None
    try:
        return protocol.BatchFrame(*header, feed.next_batch(pages))
    except UnusableCursorError as unusable:
        return protocol.ResetFrame(*header, unusable.reason, feed.restart(pages))


def reviewer_frames(runtime: Runtime, change: Change) -> list[protocol.ReviewerFrame]:
    """What a commit of a reviewer's has finished, for its parent's subscribers."""
    identity = change.state.identity
    if change.commit is None or not (item_ids := list(_finished(change.commit))):
        return []
    with runtime.store.read() as txn:
        if queries.find(txn, identity.session_id) is None:
            return []
        items = list(map(queries.pages(txn, identity.session_id).journal.item, item_ids))
    ids = (identity.parent_session_id or "", identity.session_id)
    return [protocol.ReviewerFrame(*ids, item.turn_id, item) for item in items if item]


def _finished(commit: Commit) -> Iterator[str]:
    for event in commit.events:
        if isinstance(event, MessagesAccepted):
            yield from map(message_item_id, event.message_ids)
        elif isinstance(event, MessageWritten | ToolAbandoned | TurnEnded) or (
            isinstance(event, ToolWritten) and event.body.state != "running"
        ):
            yield event.item_id


async def host_frames(runtime: Runtime, hub: Hub, session_id: str | None) -> AsyncGenerator[Frame]:
    only = session_id.lower() if session_id else None
    with hub.watch(None) as watch:
        with runtime.store.read() as txn:
            if only:
                frame = _changes(txn, [only], only, runtime.now_ms())
            else:
                listed = queries.listed(txn, archived=False)
                newest = tuple(each for _, each in islice(listed, MAX_PAGE_ITEMS))
                frame = protocol.HostFrame(
                    runtime.now_ms(), newest, (), tuple(queries.waiting(txn))
                )
        yield frame
        while not hub.ending or watch.changed:
            if not watch.changed:
                await watch.next_change()
            changed, watch.changed = watch.changed, set()
            with runtime.store.read() as txn:
                is_news = any(_concerns(txn, key, only) for key in changed)
                keys = [only] if only else changed
                frame = _changes(txn, keys, only, runtime.now_ms()) if is_news else frame
            if is_news:
                yield frame
        yield EndFrame("shutdown")


def _concerns(txn: Transaction, key: str, only: str | None) -> bool:
    """A subscriber of one session also hears what its descendants ask."""
    row = None if only in (None, key) else queries.find(txn, key)
    is_asker = row is not None and row.summary.session.source == "task"
    return only in (None, key) or bool(
        row and is_asker and only in map(str.lower, row.summary.lineage)
    )


def _changes(
    txn: Transaction, keys: Iterable[str], only: str | None, now_ms: int
) -> protocol.HostFrame:
    sessions: list[Session] = []
    removed = []
    for key in sorted(keys):
        if (row := queries.find(txn, key)) is None:
            removed.append(key)
        elif only or not _is_hidden(row.summary.session):
            sessions.append(row.summary.session)
    approvals = tuple(
        each for each in queries.waiting(txn) if _concerns(txn, each.session_id.lower(), only)
    )
    return protocol.HostFrame(now_ms, tuple(sessions), tuple(removed), approvals)


def _is_hidden(session: Session) -> bool:
    return session.settings.ephemeral or session.source == "guardian"
