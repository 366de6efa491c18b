"""`moorage archive` and `moorage unarchive`."""

from __future__ import annotations

from moorage.events.text.wording import short_id
from moorage.ops.cli.display.plain import report, tell
from moorage.ops.cli.lookup import connect, find_session
from moorage.ops.cli.target import Target
from moorage.ops.errors import MoorageError


def on_session(target: Target, name: str, verb: str) -> None:
    with connect(target) as client:
        session_id = find_session(client, name).session_id
        result: dict[str, object] = {"sessionId": session_id}
        if verb in ("compact", "clear"):
            if verb == "compact" and not target.json:
                tell("Compacting; this can take minutes.")
            outcome = client.compact(session_id) if verb == "compact" else client.clear(session_id)
            if outcome.state != "completed":
                raise MoorageError(f"The {verb} may not have happened: {outcome.error}")
            report(target, outcome, f"Context {verb}ed.")
        else:
            (client.archive if verb == "archive" else client.unarchive)(session_id)
            report(target, result, f"{verb.capitalize()}d {short_id(session_id)}.")
