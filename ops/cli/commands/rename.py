"""`moorage rename`."""

from __future__ import annotations

from moorage.events.text.wording import short_id
from moorage.ops.cli.display.plain import report
from moorage.ops.cli.lookup import connect, find_session
from moorage.ops.cli.target import Target


def rename(target: Target, name: str, title: str) -> None:
    with connect(target) as client:
        session_id = find_session(client, name).session_id
        client.rename(session_id, title)
        report(target, client.describe(session_id), f"Renamed {short_id(session_id)}.")
