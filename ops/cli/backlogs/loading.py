"""From a file and the flags of `batch` to its tasks. Any fault refuses them all, with its line."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path

import msgspec
from msgspec.structs import replace

from moorage.events.model.tasks import MAX_TASKS
from moorage.ops import strict
from moorage.ops.cli.backlogs import issues, markdown, toml
from moorage.ops.cli.backlogs.entries import BacklogError, Contents, Entry, line_at, too_many
from moorage.ops.cli.task_options import TaskOptions, given_in
from moorage.ops.errors import MoorageError, UsageError
from moorage.ops.protocol.queue import NewTask

MAX_FILE_BYTES = 8 * 2**20
MARKDOWN = ("", ".md", ".markdown", ".txt")


def tasks_in(
    file: str, flags: TaskOptions, as_task: Callable[[TaskOptions], NewTask]
) -> list[NewTask]:
    """A task's own options outrank the flags, which outrank the file's defaults."""
    try:
        contents = _parse(file, _text_of(file))
        if len(contents.entries) > MAX_TASKS:
            raise too_many(contents.entries[MAX_TASKS].line)
        shared, with_options = {**contents.defaults, **given_in(flags)}, cache(_checking(as_task))
        return [
            _task(each, TaskOptions(**{**shared, **each.options}), flags, with_options)
            for each in contents.entries
        ]
    except BacklogError as error:
        where = "stdin" if file == "-" else file
        raise UsageError(f"{where}, line {error.line}: {error} Nothing was queued.") from error


def _checking(as_task: Callable[[TaskOptions], NewTask]) -> Callable[[TaskOptions], NewTask]:
    """As the host will, which could not name the line."""
    return lambda options: strict.convert(msgspec.to_builtins(as_task(options)), NewTask)


def _text_of(file: str) -> str:
    with sys.stdin.buffer if file == "-" else open(file, "rb") as source:
        data = source.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise UsageError(f"{file} is over {MAX_FILE_BYTES // 2**20} MiB. Split it.")
    try:
        return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").read()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BacklogError(line, "This is not UTF-8 text. Save the file as UTF-8.") from error


def _parse(file: str, text: str) -> Contents:
    suffix = Path(file).suffix.lower()
    if "\0" in text:
        raise BacklogError(
            line_at(text, text.index("\0")), "This holds a NUL, as UTF-16 does. Save it as UTF-8."
        )
    if suffix == ".toml":
        return toml.read(text, os.path.dirname(os.path.abspath(file)))
    if suffix == ".json":
        return issues.read(text)
    if suffix in MARKDOWN:
        return markdown.read(text)
    raise UsageError(f"A backlog's name ends in .md, .toml or .json, and not in {suffix}.")


def _task(
    entry: Entry,
    options: TaskOptions,
    flags: TaskOptions,
    as_task: Callable[[TaskOptions], NewTask],
) -> NewTask:
    after = tuple(each for each in (*flags.after, *options.after) if each != entry.name)
    try:
        task = as_task(replace(options, after=(), priority=None))
        task = replace(task, text=entry.text, name=entry.name, title=entry.title, issue=entry.issue)
        task.__post_init__()
    except (MoorageError, ValueError) as error:
        if not entry.options and isinstance(error, MoorageError):
            raise  # it is no fault of that line
        said = str(error).removesuffix(".")
        raise BacklogError(entry.line, f"{said[0].upper()}{said[1:]}.") from error
    return replace(task, after=tuple(dict.fromkeys(after)), priority=options.priority or 0)
