"""`moorage attach`."""

from __future__ import annotations

import asyncio
import sys
import threading
from contextlib import suppress

from moorage.events.model.session import Session
from moorage.ops.cli.display.plain import tell
from moorage.ops.cli.display.screens import Gesture, Typed
from moorage.ops.cli.following import Follower
from moorage.ops.cli.lookup import connect, launch_env, named_or_newest
from moorage.ops.cli.target import Target
from moorage.ops.cli.watching import (
    RECONNECT_S,
    has_terminal,
    leave,
    screen_for,
    signals_as_gestures,
)
from moorage.ops.client import Client, Settled


def attach(target: Target, name: str | None) -> int:
    with connect(target) as client:
        session = named_or_newest(client, name)
        client.pick_up(session.session_id)
    return asyncio.run(_attach(target, session))


async def _attach(target: Target, session: Session) -> int:
    # Ending a watcher is no reason to end the work that it watches.
    gestures = signals_as_gestures(("interrupt", "detach", "detach"))
    if not has_terminal():
        _read_piped_lines(gestures)
    async with Client(target.data, url=target.url, reconnect_seconds=RECONNECT_S) as client:
        screen = screen_for(target, client, session, sys.stdout)
        ending = await Follower(client, screen, gestures, launch_env(target)).follow(
            until_done=False
        )
    if ending is None or isinstance(ending, Settled):
        tell("The session was closed.")
        return 0
    return leave(session, ending, detached=0)


def _read_piped_lines(gestures: asyncio.Queue[Gesture]) -> None:
    loop = asyncio.get_running_loop()

    def read() -> None:
        # Unbuffered, since a daemon thread must hold no lock when the program ends.
        with suppress(OSError, RuntimeError), open(0, "rb", buffering=0, closefd=False) as lines:
            for line in lines:
                if text := line.decode(errors="replace").strip():
                    loop.call_soon_threadsafe(gestures.put_nowait, Typed(text))

    threading.Thread(target=read, daemon=True).start()
