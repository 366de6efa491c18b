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
        rf"deny network-outbound {_HOST}:(?P<port>\d{{1,5}})",
        rf'Network access to "{_HOST}" was blocked',
        rf"Failed to resolve '{_HOST}'",
        r"Network is unreachable|Temporary failure in name resolution",
    )
]


def connection(host: object) -> seen.Noted:
    """The agent can send such a report too, so only a host's name is taken from it."""
    return _noted(proxy.REFUSAL.format(hosts.checked(str(host))), BLOCKED_CONNECTION, None)


def in_call(tool: seen.ToolSeen, sandbox: Sandbox, cwd: str) -> list[seen.Noted]:
    call, found = tool.body, dict[str, str]()
    if call.category == "edit" and call.state == "failed":
        for path in (posixpath.join(cwd, each) for each in call.summary.paths or ()):
            found[_write(path, sandbox, cwd, is_proved=False)] = BLOCKED_WRITE
    elif call.category == "command" and call.output:
        for whole in (*call.output.head.splitlines(), *call.output.tail.splitlines()):
            line = whole[:MAX_LINE_CHARS]
            if _READ_ONLY.search(line) and (named := _QUOTED.findall(line) or _BARE.findall(line)):
                path = posixpath.join(cwd, named[-1])
                found[_write(path, sandbox, cwd, is_proved=True)] = BLOCKED_WRITE
            elif not sandbox.network_access:
                found[_connection(line, sandbox)] = BLOCKED_CONNECTION
    notes = [_noted(text, kind, tool.turn_id) for text, kind in found.items() if text]
    return notes[:MAX_NOTES_PER_CALL]


def _noted(text: str, kind: str, turn_id: str | None) -> seen.Noted:
    """Its id makes a repeat in the same turn one item."""
    return seen.Noted(
        f"host:blocked-{digest(text, turn_id)[:16]}", turn_id, Status(text, kind, "warning")
    )


def _write(given: str, sandbox: Sandbox, cwd: str, *, is_proved: bool) -> str:
    """Unless it `is_proved`, a write may have failed for another cause, such as a denial."""
    path, writes = posixpath.normpath(given), sandbox.mode == "workspace-write"
    opened = (cwd, *sandbox.writable_roots)
    base = next((each for each in opened if path.startswith(f"{each}/")), "")
    if not is_proved and (base or (writes and path.startswith("/tmp/"))):
        return ""
    own = _OWN_FOLDER.match(path, len(base))
    folder = base + own[0] if own else posixpath.dirname(path).rstrip("/") or path
    flags = [] if writes else ["--sandbox workspace-write"]
    flags += [] if base and not writes else [f"--writable {shlex.quote(folder)}"]
    return f"The sandbox does not let {path} be written. To allow it: {' '.join(flags)}"


def _connection(line: str, sandbox: Sandbox) -> str:
    found = next(filter(None, (each.search(line) for each in _UNREACHED)), None)
    if found is None:
        return ""
    host, port = found.groupdict().get("host"), int(found.groupdict().get("port") or 443)
    if host is None or any(hosts.matches(each, host, port) for each in sandbox.allowed_hosts):
        return "A command could not reach the network from the sandbox. To allow it: --network"
    named = host if port in (80, 443) else f"{host}:{port}"
    flags = f"--allow-host {named}, or --network"
    return f"A command could not reach {named} from the sandbox. To allow it: {flags}"
