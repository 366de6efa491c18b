"""`moorage handoff`."""

from __future__ import annotations

import shlex

from moorage.events.text.wording import short_id
from moorage.ops.cli.display.plain import report, tell
from moorage.ops.cli.lookup import connect, find_session
from moorage.ops.cli.target import Target


def hand_off(target: Target, name: str) -> None:
    with connect(target) as client:
        session_id = find_session(client, name).session_id
        handed = client.hand_off(session_id)
    variables = [f"{key}={shlex.quote(value)}" for key, value in handed.env.items()]
    line = " ".join([f"cd {shlex.quote(handed.cwd)} &&", *variables, shlex.join(handed.command)])
    result = {"sessionId": session_id, "command": handed.command, "cwd": handed.cwd}
    report(target, result | {"env": handed.env, "shell": line}, line)
    if not target.json:
        tell(f"Leave that program before you come back: moorage attach {short_id(session_id)}")
