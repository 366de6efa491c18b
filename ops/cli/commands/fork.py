"""`moorage fork`."""

from __future__ import annotations

from moorage.ops.cli.display.plain import report
from moorage.ops.cli.lookup import connect, find_session, launch_env
from moorage.ops.cli.target import Target


def fork(target: Target, name: str, title: str | None, *, worktree: bool) -> None:
    with connect(target) as client:
        session_id = client.fork(
            find_session(client, name).session_id, worktree=worktree, env=launch_env(target)
        ).session_id
        if title:
            client.rename(session_id, title)
        report(target, client.describe(session_id), session_id)
