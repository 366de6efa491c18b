"""`moorage path`."""

from __future__ import annotations

import os
import sys

from moorage.events.text.wording import short_id
from moorage.ops.cli.display.plain import show, show_json, tell
from moorage.ops.cli.lookup import find_session, reading
from moorage.ops.cli.target import Target
from moorage.ops.errors import MoorageError


def path(target: Target, name: str) -> None:
    with reading(target) as source:
        session = find_session(source, name)
    if (session.clone and not session.clone.path) or (session.placement and not session.node):
        raise MoorageError("The session has no directory yet. `moorage show` says why.")
    if not (target.url or session.node or os.path.isdir(session.cwd)):
        if delay := session.status.waiting_for:
            raise MoorageError(f"{session.cwd} is not there yet. It waits for {delay.text}.")
        advice = f"To go on elsewhere: moorage configure {short_id(session.session_id)} --cwd DIR"
        raise MoorageError(f"The session's directory {session.cwd} is gone. {advice}")
    if target.json:
        show_json({"sessionId": session.session_id, "cwd": session.cwd, "node": session.node})
    elif sys.stdout.isatty():
        show(session.cwd)
    else:
        sys.stdout.buffer.write(os.fsencode(f"{session.cwd}\n"))  # as it is, for `cd`
    if session.node and not target.json:
        tell(f"That is on node {session.node}.")
