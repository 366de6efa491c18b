"""`moorage compact` and `moorage clear`."""

from __future__ import annotations

from moorage.events.model.items import ContextCommand
from moorage.ops.cli.display.plain import report, tell
from moorage.ops.cli.lookup import connect, find_session
from moorage.ops.cli.target import Target
from moorage.ops.errors import MoorageError


def reset(target: Target, name: str, verb: ContextCommand) -> None:
    with connect(target) as client:
        session_id = find_session(client, name).session_id
        if verb == "compact" and not target.json:
            tell("Compacting; this can take minutes.")
        outcome = client.compact(session_id) if verb == "compact" else client.clear(session_id)
    if outcome.state != "completed":
        raise MoorageError(f"The {verb} may not have happened: {outcome.error}")
    report(target, outcome, f"Context {verb}ed.")
