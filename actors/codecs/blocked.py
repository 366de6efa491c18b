"""Notes for the journal on what a sandbox blocked, each with the flag that would allow it.

The host's proxy reports a connection that it refuses. The kernel tells nobody of a refused write,
so all else is read from what the command printed.
"""

from __future__ import annotations

import posixpath
import re
import shlex

from moorage.actors import proxy
from moorage.actors.codecs.wire import digest
from moorage.events.model import hosts
from moorage.events.model import observations as seen
from moorage.events.model.items import BLOCKED_CONNECTION, BLOCKED_WRITE, Status
from moorage.events.model.settings import Sandbox

MAX_NOTES_PER_CALL, MAX_LINE_CHARS = 3, 1000

_READ_ONLY = re.compile(r"(?i)read-only file system")
_QUOTED = re.compile(r"""['"‘`]([^'"’`]+)['"’]""")  # noqa: RUF001
_BARE = re.compile(r"(?i)(\S+): read-only file system")
# As far as the folder of one program, for a path in a cache or the like.
_OWN_FOLDER = re.compile(r".*?/\.(?:(?:cache|config|local/share|local/state)/)?[^/]+(?=/)")
_HOST = r"(?P<host>[\w.-]{1,253})"
_UNREACHED = [
    re.compile(each)
    for each in (
        rf"Could not resolve host(?:name)?:? {_HOST}",
        rf"getaddrinfo (?:EAI_AGAIN|ENOTFOUND) {_HOST}",
        rf"Failed to connect to {_HOST} port (?P<port>\d{{1,5}})",
        rf"Failed to resolve '{_HOST}'",
        r"Network is unreachable|Temporary failure in name resolution",
    )
]


def connection(host: object) -> seen.Noted:
    """The agent can send such a report too, so only a host's name is taken from it."""
    return _noted(proxy.REFUSAL.format(hosts.checked(str(host))), BLOCKED_CONNECTION, None)


def in_output(tool: seen.ToolSeen, sandbox: Sandbox, cwd: str) -> list[seen.Noted]:
    if (output := tool.body.output) is None or tool.body.category not in ("command", "edit"):
        return []
    found: dict[str, str] = {}
    for whole in (*output.head.splitlines(), *output.tail.splitlines()):
        line = whole[:MAX_LINE_CHARS]
        if _READ_ONLY.search(line) and (text := _write(line, sandbox, cwd)):
            found[text] = BLOCKED_WRITE
        elif not sandbox.network_access and (text := _connection(line, sandbox)):
            found[text] = BLOCKED_CONNECTION
    notes = (_noted(text, kind, tool.turn_id) for text, kind in found.items())
    return list(notes)[:MAX_NOTES_PER_CALL]


def _noted(text: str, kind: str, turn_id: str | None) -> seen.Noted:
    """Its id makes a repeat in the same turn one item."""
    return seen.Noted(
        f"host:blocked-{digest(text, turn_id)[:16]}", turn_id, Status(text, kind, "warning")
    )


def _write(line: str, sandbox: Sandbox, cwd: str) -> str | None:
    named = _QUOTED.findall(line) or _BARE.findall(line)
    if not named:
        return None
    path = posixpath.normpath(posixpath.join(cwd, named[-1]))
    base = cwd if path.startswith(f"{cwd}/") else ""
    own = _OWN_FOLDER.match(path, len(base))
    folder = base + own[0] if own else posixpath.dirname(path)
    flags = ["--sandbox workspace-write"] * (sandbox.mode == "read-only")
    flags += (
        [] if base and flags else [f"--writable {shlex.quote(folder if folder != '/' else path)}"]
    )
    return f"A write to {path} was refused as read-only. To allow it: {' '.join(flags)}"


def _connection(line: str, sandbox: Sandbox) -> str | None:
    found = next(filter(None, (each.search(line) for each in _UNREACHED)), None)
    if found is None:
        return None
    host, port = found.groupdict().get("host"), int(found.groupdict().get("port") or 443)
    if host is None or any(hosts.matches(each, host, port) for each in sandbox.allowed_hosts):
        return "A command could not reach the network from the sandbox. To allow it: --network"
    named = host if port in (80, 443) else f"{host}:{port}"
    flags = f"--allow-host {named}, or --network"
    return f"A command could not reach {named} from the sandbox. To allow it: {flags}"
