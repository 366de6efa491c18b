"""`moorage delete`."""

from __future__ import annotations

from moorage.events.text.wording import short_id
from moorage.ops.cli.display.plain import report
from moorage.ops.cli.lookup import connect, find_session
from moorage.ops.cli.target import Target


def delete(target: Target, name: str, *, force: bool) -> None:
    with connect(target) as client:
        session_id = find_session(client, name).session_id
        client.delete(session_id, discard_changes=force)
    report(target, {"sessionId": session_id}, f"Deleted {short_id(session_id)}.")
