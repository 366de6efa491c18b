"""`moorage archive` and `moorage unarchive`."""

from __future__ import annotations

from moorage.events.text.wording import short_id
from moorage.ops.cli.display.plain import report
from moorage.ops.cli.lookup import connect, find_session
from moorage.ops.cli.target import Target


def archive(target: Target, name: str) -> None:
    with connect(target) as client:
        session_id = find_session(client, name).session_id
        client.archive(session_id)
    report(target, {"sessionId": session_id}, f"Archived {short_id(session_id)}.")


def unarchive(target: Target, name: str) -> None:
    with connect(target) as client:
        session_id = find_session(client, name).session_id
        client.unarchive(session_id)
    report(target, {"sessionId": session_id}, f"Unarchived {short_id(session_id)}.")
