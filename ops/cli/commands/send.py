"""`moorage send`."""

from __future__ import annotations

from pathlib import Path

from moorage.events.text import money
from moorage.events.text.wording import short_id
from moorage.ops.cli.commands.wait import wait as wait_for
from moorage.ops.cli.display.plain import report, tell
from moorage.ops.cli.lookup import connect, find_session, launch_env, read_message
from moorage.ops.cli.target import Target
from moorage.ops.errors import MoorageError

_SENT = {
    "accepted": "Sent.",
    "pending": "Stored. The agent gets it as soon as it can take it.",
    "unknown": "Stored, but the agent has not confirmed it yet.",
}


def send(
    target: Target,
    name: str,
    text: str,
    images: list[Path],
    key: str | None,
    *,
    queue: bool,
    wait: bool,
) -> int:
    message = read_message(target, text, images)
    with connect(target) as client:
        session_id = find_session(client, name).session_id
        sent = client.send(session_id, message, queue=queue, key=key, env=launch_env(target))
        halt = client.describe(session_id).halt if sent.dispatch_state == "pending" else None
    if sent.dispatch_state == "rejected":
        raise MoorageError(f"The message was not delivered: {sent.reason}")
    if wait:
        return wait_for(target, [session_id], None)
    result = {
        "sessionId": session_id,
        "clientMessageId": sent.client_message_id,
        "submission": sent,
    }
    report(target, result, _SENT[sent.dispatch_state])
    if halt:
        tell(f"{money.why_halted(halt)} {money.way_out(halt, short_id(session_id))}")
    return 0
