"""`moorage interrupt`."""

from __future__ import annotations

from moorage.ops.cli.display.plain import report
from moorage.ops.cli.lookup import connect, find_session
from moorage.ops.cli.target import Target


def interrupt(target: Target, name: str, *, descendants: bool) -> None:
    with connect(target) as client:
        before = find_session(client, name)
        turn_id = client.interrupt(before.session_id, descendants=descendants)
        goal = client.goal(before.session_id)
    result = {"sessionId": before.session_id, "turnId": turn_id, "cancelled": turn_id is not None}
    is_paused = goal and before.goal and before.goal.status != goal.status == "paused"
    said = "Interrupted, with its sub-agents." if before.status.subagents else "Interrupted."
    said = said if turn_id else "No turn is running."
    if delay := before.status.waiting_for:
        then = "It stops" if turn_id else "Unless you archive or delete it, it goes on"
        said = f"The session is waiting for {delay.text}. {then} after that."
    report(target, result, f"{said} The goal is paused." if is_paused else said)
