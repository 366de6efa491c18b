"""What an approval asks for, in the terms that rules compare, whichever agent asks."""

from __future__ import annotations

import posixpath
import re

from msgspec.structs import replace

from moorage.actors.codecs.wire import Json, optional
from moorage.events.model.reviews import MAX_ACTION_BYTES
from moorage.events.model.rules import Wanted
from moorage.events.text.redaction import Redactor

MAX_PATHS = 256
MAX_NAME_CHARS = 4096
MAX_SHOWN_CHARS = 16_384

# The agents' own tools. Another tool's `url` or `path` need not be all that it reaches.
_FETCHERS = ("webfetch", "web_fetch")
_READERS = ("read", "read_file", "glob", "grep", "list")
_PATH_KEYS = ("file_path", "filePath", "path")
# Narrowly, since parsers of URLs disagree on the host of such as `https://a\\@b`.
_URL = re.compile(r"(https?)://([\w.-]+|\[[0-9a-f:.]+])(?::(\d{1,5}))?(?:[/?#]|\Z)", re.I | re.A)


def of_call(category: str, name: str, given: object, cwd: str) -> Wanted:
    """From the parts of a `calls.Reading`."""
    arguments = optional(given, dict) or {}
    if category == "command":
        where = optional(arguments.get("cwd"), str) or ""
        directory = posixpath.join(cwd, where) if where else cwd
        return Wanted(directory, optional(arguments.get("command"), str))
    if category == "edit":
        return of_changes(arguments.get("changes") or [], cwd)
    if category != "mcp" and name.lower() in _FETCHERS:
        return replace(of_url(arguments.get("url"), cwd), tool=name)
    if category != "mcp" and name.lower() in _READERS:
        named = (optional(arguments.get(key), str) for key in _PATH_KEYS)
        return Wanted(cwd, paths=tuple(filter(None, named)), tool=name)
    return Wanted(cwd, tool=name)


def of_changes(changes: list[Json], cwd: str) -> Wanted:
    named = (change.get(key) for change in changes for key in ("path", "movePath"))
    return Wanted(cwd, paths=tuple(dict.fromkeys(map(str, filter(None, named)))))


def opencodes_files(details: Json) -> tuple[str, ...]:
    """Those of a patch, as OpenCode itself has read it."""
    files = (optional(each, dict) or {} for each in optional(details.get("files"), list) or ())
    return tuple(
        str(each[key]) for each in files for key in ("filePath", "movePath") if each.get(key)
    )


def of_url(url: object, cwd: str) -> Wanted:
    if (found := _URL.match(optional(url, str) or "")) is None:
        return Wanted(cwd)
    scheme, host, port = found.groups()
    return Wanted(cwd, host=host.lower(), port=int(port or (443 if len(scheme) > 4 else 80)))


def of_connection(asked: Json, cwd: str) -> Wanted:
    """A sandbox's request for one host."""
    host, port = optional(asked.get("host"), str), optional(asked.get("port"), int)
    return Wanted(cwd, host=host, port=port, partial=host is None)


def bounded(wanted: Wanted, max_chars: int = MAX_ACTION_BYTES) -> Wanted:
    cut = replace(
        wanted,
        directory=wanted.directory[:MAX_NAME_CHARS],
        command=wanted.command and wanted.command[:max_chars],
        paths=tuple(path[:MAX_NAME_CHARS] for path in wanted.paths[:MAX_PATHS]),
        host=wanted.host and wanted.host[:MAX_NAME_CHARS],
        tool=wanted.tool and wanted.tool[:MAX_NAME_CHARS],
    )
    return wanted if cut == wanted else replace(cut, partial=True)


def shown(redactor: Redactor, wanted: Wanted) -> Wanted:
    """For the journal."""
    hide = redactor.action
    hidden = replace(
        wanted,
        directory=hide(wanted.directory),
        command=wanted.command and hide(wanted.command),
        paths=tuple(map(hide, wanted.paths)),
        host=wanted.host and hide(wanted.host),
        tool=wanted.tool and hide(wanted.tool),
    )
    return bounded(hidden, MAX_SHOWN_CHARS)
