"""What `run`, `attach` and `review` share: their screen, their signals and their last words."""

from __future__ import annotations

import asyncio
import signal
import sys
from collections.abc import Sequence
from functools import partial
from typing import TextIO

from moorage.events.model.reports import Declined
from moorage.events.model.session import Session
from moorage.events.text.wording import short_id
from moorage.ops.cli import slash
from moorage.ops.cli.display.plain import show, show_json, tell
from moorage.ops.cli.display.screens import Gesture, JsonScreen, PlainScreen, Screen
from moorage.ops.cli.outcome import (
    INTERRUPTED,
    TIMED_OUT,
    UNFINISHED,
    as_json,
    ended_goal,
    verdict,
)
from moorage.ops.cli.target import Target
from moorage.ops.client import Client, Settled

# Someone who watches can give up by themselves, and an agent outlives its host by this long.
RECONNECT_S = 3600

EXIT_CODES = {
    "interrupt": INTERRUPTED,
    "terminate": 128 + signal.SIGTERM,
    "timeout": TIMED_OUT,
}


def has_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()


def conclude(
    target: Target,
    session: Session,
    ending: Settled | Gesture,
    declined: Sequence[Declined] = (),
) -> int:
    if not isinstance(ending, Settled):
        return leave(session, ending, detached=UNFINISHED)
    code, why = verdict(ending)
    if target.json:
        result = as_json(session.session_id, ending)
        show_json({"type": "result", **result, "declined": declined})
    elif ending.answer and not (sys.stdout.isatty() and sys.stderr.isatty()):
        show(ending.answer)
    if why and (target.json or ended_goal(ending) or ending.answer or ending.session.answer_check):
        tell(why)
    if has_terminal() and not target.json:
        tell(f"Go on with: moorage attach {short_id(session.session_id)}")
    return code


def leave(session: Session, gesture: Gesture, *, detached: int) -> int:
    if gesture == "detach":
        tell(f"Detached. Come back with: moorage attach {short_id(session.session_id)}")
        return detached
    if gesture == "timeout":
        tell("The time ran out, so the turn was interrupted.")
    return EXIT_CODES[str(gesture)]


def screen_for(target: Target, client: Client, session: Session, file: TextIO) -> Screen:
    if target.json:
        return JsonScreen(session)
    if has_terminal() and file.isatty():
        from moorage.ops.cli.display.terminal import TerminalScreen
        from moorage.ops.cli.display.typing_line import Suggestions

        own = session.session_id
        suggestions = Suggestions(
            partial(slash.offered, client, own), partial(client.find_files, own)
        )
        return TerminalScreen(session, file, lambda: client.is_connected, suggestions)
    return PlainScreen(session, file)


def signals_as_gestures(meanings: tuple[Gesture, Gesture, Gesture]) -> asyncio.Queue[Gesture]:
    gestures: asyncio.Queue[Gesture] = asyncio.Queue()
    for number, gesture in zip(
        (signal.SIGINT, signal.SIGTERM, signal.SIGHUP), meanings, strict=True
    ):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            asyncio.get_running_loop().add_signal_handler(number, gestures.put_nowait, gesture)
    return gestures
