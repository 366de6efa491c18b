"""Plain output. All that reaches a terminal goes through `printable`."""

from __future__ import annotations

import json
import os
import re
import shlex
import sys
from contextlib import suppress
from typing import TextIO

import msgspec

from moorage.events.model.shapes import Assessment, ContextUse, Goal, Session, ToolCall
from moorage.events.text.cutting import clip, one_line
from moorage.ops.cli.target import Target

SHORT_ID_CHARS = 8

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# Control characters, and those that reorder a line so that a command reads as another.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Drops colours, and spells out whatever else would act on a terminal."""
    plain = _COLOUR.sub("", text).replace("\r\n", "\n")
    return _UNSAFE.sub(lambda found: found.group().encode("unicode_escape").decode(), plain)


def show(text: str) -> None:
    print(printable(text), flush=True)


def tell(text: str) -> None:
    with suppress(OSError):  # the terminal may have been closed
        print(printable(text), file=sys.stderr, flush=True)


def show_json(value: object) -> None:
    print(json.dumps(msgspec.to_builtins(value)), flush=True)


def report(target: Target, value: object, text: str) -> None:
    if target.json:
        show_json(value)
    else:
        show(text)


def bare_command(command: str) -> str:
    """Without the `bash -lc '…'` that agents wrap around it."""
    if "c " not in command[:32]:  # splitting is slow
        return command
    try:
        shell, flag, script = shlex.split(command)
    except ValueError:
        return command
    is_shell = shell.removeprefix("/usr").removeprefix("/bin/") in ("bash", "sh", "zsh")
    return script if is_shell and flag in ("-c", "-lc") else command


def gist(call: ToolCall, cwd: str) -> str:
    if call.category == "command":
        command = call.input.get("command") if isinstance(call.input, dict) else None
        return bare_command(command) if isinstance(command, str) else call.summary.body
    if call.summary.paths:
        return ", ".join(path.removeprefix(f"{cwd}/") for path in call.summary.paths)
    return call.summary.body


def short_id(session_id: str) -> str:
    """Ids that clients chose often differ only at their end, so only UUIDs are shortened."""
    is_uuid = re.fullmatch(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", session_id)
    return session_id[:SHORT_ID_CHARS] if is_uuid else session_id


def name_of(session: Session) -> str:
    return clip(one_line(session.title or session.preview), 80)


def status_of(session: Session) -> str:
    flags = session.status.active_flags or ()
    if delay := session.status.waiting_for:
        return {"room": "needs room", "node": "node lost", "clone": "cloning"}[delay.kind]
    if session.status.type == "systemError" and session.provider_handle is None:
        return "not started"
    if flags:
        return "needs approval" if "waitingOnApproval" in flags else "needs answer"
    return {"notLoaded": "at rest", "active": "working", "systemError": "agent died"}.get(
        session.status.type, "idle"
    )


def verdict_in_words(verdict: Assessment) -> str:
    return f"{verdict.risk_level} risk, authorization {verdict.user_authorization}"


def spent_on(goal: Goal) -> str:
    budget = f" of {goal.token_budget:,}" if goal.token_budget else ""
    return f"{goal.tokens_used:,}{budget} tokens, {duration(goal.time_used_seconds)}"


def agent_name(agent: str) -> str:
    return "demo (scripted)" if agent == "demo" else agent


def takes_colour(file: TextIO) -> bool:
    return file.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def context_of(use: ContextUse | None) -> str:
    if use is None:
        return ""
    return f"{use.tokens_used / use.tokens_max:.0%}" if use.tokens_max else f"{use.tokens_used:,}"


def duration(seconds: float) -> str:
    minutes, seconds = divmod(max(0, round(seconds)), 60)
    hours, minutes = divmod(minutes, 60)
    if hours >= 48:
        return f"{hours // 24}d"
    return (
        f"{hours}h {minutes:02}m"
        if hours
        else f"{minutes}m {seconds:02}s"
        if minutes
        else f"{seconds}s"
    )
