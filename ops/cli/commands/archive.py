"""`moorage archive` and `moorage unarchive`."""

from __future__ import annotations

import msgspec

from moorage.events.model.results import Archived
from moorage.events.text.wording import short_id
from moorage.ops.cli.display.plain import report
from moorage.ops.cli.lookup import connect, find_session
from moorage.ops.cli.target import Target


def archive(target: Target, name: str) -> None:
    with connect(target) as client:
        session_id = find_session(client, name).session_id
        _report(target, "Archived", session_id, client.archive(session_id))


def unarchive(target: Target, name: str) -> None:
    with connect(target) as client:
        session_id = find_session(client, name).session_id
        _report(target, "Unarchived", session_id, client.unarchive(session_id))


def _report(target: Target, verb: str, session_id: str, done: Archived) -> None:
    count = len(done.changed)
    along = f", with {count} session{'s' * (count > 1)} below it" * bool(count)
    left = "".join(
        f"\nIts fork {own} is at work, and goes on. `moorage archive {own}` stops it."
        for own in map(short_id, done.left_running)
    )
    result = {"sessionId": session_id, **msgspec.to_builtins(done)}
    report(target, result, f"{verb} {short_id(session_id)}{along}.{left}")
