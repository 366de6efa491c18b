"""`moorage review`."""

from __future__ import annotations

import asyncio
import sys

from moorage.events.model.pages import Cursor
from moorage.events.model.session import Session
from moorage.ops.cli.commands import wait
from moorage.ops.cli.following import Follower
from moorage.ops.cli.lookup import connect, find_session, launch_env
from moorage.ops.cli.target import Target
from moorage.ops.cli.watching import (
    RECONNECT_S,
    conclude,
    has_terminal,
    screen_for,
    signals_as_gestures,
)
from moorage.ops.client import Client
from moorage.ops.errors import MoorageError


def review(target: Target, name: str) -> int:
    with connect(target) as client:
        session = find_session(client, name)
        cursor = client.history(session.session_id, limit=1).page.live_cursor
        sent = client.review_code(session.session_id, env=launch_env(target))
    if sent.dispatch_state == "rejected":
        raise MoorageError(f"The review did not start: {sent.reason}")
    if target.json or not has_terminal():
        return wait.wait(target, [session.session_id], None)
    return asyncio.run(_watch(target, session, cursor))


async def _watch(target: Target, session: Session, cursor: Cursor) -> int:
    gestures = signals_as_gestures(("interrupt", "terminate", "detach"))
    async with Client(target.data, url=target.url, reconnect_seconds=RECONNECT_S) as client:
        screen = screen_for(target, client, session, sys.stderr)
        follower = Follower(client, screen, gestures, launch_env(target), cursor)
        ending = await follower.follow(until_done=True) or await client.wait(session.session_id)
    return conclude(target, session, ending)
