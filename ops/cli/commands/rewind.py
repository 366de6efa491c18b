"""`moorage rewind`."""

from __future__ import annotations

from moorage.ops.cli.display.plain import report, tell
from moorage.ops.cli.lookup import connect, find_session, launch_env
from moorage.ops.cli.target import Target


def rewind(target: Target, name: str, turn: int, *, in_place: bool) -> None:
    with connect(target) as client:
        session_id = find_session(client, name).session_id
        done = client.rewind(session_id, turn, in_place=in_place, env=launch_env(target))
        session = client.describe(done.session_id)
    for note in done.notes:
        tell(note)
    if not in_place:
        tell(f"Its files are in {session.cwd}.")
    if delay := session.status.waiting_for:
        tell(f"It is waiting for {delay.text}.")
    report(target, done, done.session_id)
