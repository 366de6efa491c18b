"""`[[task]]` tables with a `prompt` and any option of `run`, and `[defaults]` for them all."""

from __future__ import annotations

import difflib
import os
import re
import tomllib
from collections.abc import Mapping
from typing import Annotated, Any

import msgspec

from moorage.events.decider.queue.assigning import cycle_in
from moorage.events.model.base import Name
from moorage.events.text.cutting import clip
from moorage.ops import strict
from moorage.ops.cli.backlogs.entries import BacklogError, Contents, Entry, line_at
from moorage.ops.cli.task_options import TaskOptions

EXAMPLE = 'A task is a line [[task]], and below it one such as prompt = "Fix the login".'
_HEADER = re.compile(r"""(?m)^[ \t]*\[\[[ \t]*["']?task["']?[ \t]*\]\]""")
_LISTS = ("image", "allow_host", "writable", "on", "after", "fallback", "env")


class _Task(TaskOptions, frozen=True):
    prompt: str = ""
    name: Name | None = None
    title: Annotated[str, msgspec.Meta(max_length=500)] | None = None


def read(text: str, folder: str) -> Contents:
    """Its paths are taken from `folder`."""
    try:
        raw = tomllib.loads(text)
    except (ValueError, RecursionError) as error:  # too long a number is no TOMLDecodeError
        found = re.search(r"at line (\d+)", str(error))
        line = int(found[1]) if found else line_at(text, len(text.rstrip()))
        raise BacklogError(line, f"This is not valid TOML: {error}. {EXAMPLE}") from error
    for key in raw.keys() - {"task", "defaults"}:
        message = f"Unknown key `{key[:100]}`. The file has only [[task]] and [defaults]."
        raise BacklogError(_line_of(text, 0, key), message)
    tables, shared = raw.get("task"), raw.get("defaults", {})
    if not (tables and isinstance(tables, list) and all(isinstance(e, dict) for e in tables)):
        raise BacklogError(_line_of(text, 0, "task"), f"There are no tasks. {EXAMPLE}")
    top = re.search(r"(?m)^\s*\[\s*defaults", text)
    defaults = options_in(text, top.start() if top else 0, shared, TaskOptions, folder)
    starts = [found.start() for found in _HEADER.finditer(text)]
    entries, line, before = [], 1, 0
    for table, start in zip(
        tables, starts if len(starts) == len(tables) else [0] * len(tables), strict=True
    ):
        line, before = line + text.count("\n", before, start), start
        own = options_in(text, start, table, _Task, folder)
        prompt, name, title = own.pop("prompt", ""), own.pop("name", None), own.pop("title", None)
        if not prompt.strip():
            raise BacklogError(line, f"This task has no `prompt`. {EXAMPLE}")
        entries.append(Entry(line, prompt.strip(), name, title, options=own))
    _check_names(entries)
    return Contents(entries, defaults)


def options_in(
    text: str, start: int, table: object, kind: type[TaskOptions], folder: str
) -> dict[str, Any]:
    """Only those that it names. Keys may be written as flags are, and a list of one as its item."""
    if not isinstance(table, dict):
        raise BacklogError(
            _line_of(text, 0, "defaults"), "Write the defaults below a line [defaults]."
        )
    own = {}
    for key, value in table.items():
        name = key.replace("-", "_")
        given = [value] if name in _LISTS and isinstance(value, str) else value
        if name == "env" and isinstance(value, dict):  # as [agents.NAME] in config.toml has it
            given = [f"{each}={v}" if isinstance(v, str) else v for each, v in value.items()]
        try:
            own[name] = getattr(strict.convert({name: given}, kind), name)
        except ValueError as error:
            raise BacklogError(_line_of(text, start, key), f"{error}.") from error
    for name in own.keys() & {"cwd", "image", "writable", "output_schema"}:
        paths = own[name] if name in _LISTS else [own[name]]
        whole = tuple(os.path.join(folder, os.path.expanduser(each)) for each in paths)
        own[name] = whole if name in _LISTS else whole[0]
    return own


def _line_of(text: str, start: int, key: str) -> int:
    found = re.compile(rf"""(?m)(^[ \t\[]*|[{{,]\s*)["']?({re.escape(key)})\b""").search(
        text, start
    )
    return line_at(text, found.start(2) if found else start)


def _check_names(entries: list[Entry]) -> None:
    by_name: dict[str, Entry] = {}
    for entry in entries:
        if entry.name and (other := by_name.setdefault(entry.name, entry)) is not entry:
            raise BacklogError(
                entry.line, f"The task at line {other.line} is named {entry.name!r} too."
            )
    after: Mapping[str, tuple[str, ...]] = {
        n: e.options.get("after", ()) for n, e in by_name.items()
    }
    if cycle := cycle_in(after):
        way = clip(" after ".join(cycle), 500)
        raise BacklogError(by_name[cycle[0]].line, f"These tasks wait for each other: {way}.")
    for entry in entries:
        for name in (each for each in entry.options.get("after", ()) if each not in by_name):
            nearest = difflib.get_close_matches(name[:100], by_name, n=1)
            hint = f"Did you mean {nearest[0]!r}?" if nearest else "Give that task a `name`."
            raise BacklogError(
                entry.line, f"`after` names {name[:100]!r}, and no task here has that name. {hint}"
            )
