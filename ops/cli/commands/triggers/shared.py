"""What the commands for schedules and for webhooks have in common."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from msgspec.structs import replace

from moorage.events.model.triggers import TriggerKind, TriggerRun
from moorage.events.text.cutting import clip, one_line
from moorage.events.text.wording import short_id
from moorage.ops.cli import task_options
from moorage.ops.cli.autostart import ensure_running
from moorage.ops.cli.commands.batch import about_unstored
from moorage.ops.cli.commands.ls import NO_HOST
from moorage.ops.cli.display.plain import show, show_json, tell
from moorage.ops.cli.host_description import defaults_for
from moorage.ops.cli.lookup import connect, read_text, reading
from moorage.ops.cli.profiles import options_of
from moorage.ops.cli.target import Target
from moorage.ops.client import BlockingClient
from moorage.ops.endpoint import data_folder
from moorage.ops.errors import MoorageError, UsageError
from moorage.ops.protocol.queue import NewTask
from moorage.ops.protocol.triggers import (
    AddedSchedule,
    AddedWebhook,
    AddTriggerParams,
    Schedule,
    Webhook,
)
from moorage.storage.store import Store

T = TypeVar("T", Schedule, Webhook)
TEXT_CHARS = 300


def task_of(
    target: Target, kind: TriggerKind, name: str, text: str, given: Mapping[str, Any]
) -> NewTask:
    options, host = options_of(target, given, text), defaults_for(target)
    if options.after or options.branch:
        raise UsageError(f"--after and --branch are for a single task, and not for a {kind}.")
    if kind == "webhook" and not options.sandbox and host.default_sandbox == "full-access":
        options = replace(options, sandbox="workspace-write")
    task = replace(task_options.as_task(options, target, host), text=read_text(text))
    try:
        return AddTriggerParams("-", name, task).task
    except ValueError as error:
        raise UsageError(f"{str(error)[0].upper()}{str(error)[1:]}.") from error


@contextmanager
def running_host(target: Target) -> Iterator[BlockingClient]:
    if not target.url:
        ensure_running(data_folder(target.data))
    with connect(target) as client:
        yield client


def warn(target: Target, added: AddedSchedule | AddedWebhook, task: NewTask) -> None:
    for warning in added.warnings:
        tell(warning)
    if added.unstored:
        tell(about_unstored(target, added.unstored, {task.agent or ""}))


def listed(
    target: Target,
    kind: TriggerKind,
    name: str | None,
    from_host: Callable[[BlockingClient], Sequence[T]],
    from_store: Callable[[Store], Sequence[T]],
    describe: Callable[[T], tuple[list[str], Callable[[int], str]]],
) -> None:
    """`describe` gives the first lines of one, and the way to write its times."""
    with reading(target) as source:
        store, has_host = getattr(source, "store", None), isinstance(source, BlockingClient)
        stored = from_store(store) if store else ()
        found = from_host(source) if isinstance(source, BlockingClient) else stored
    if name and not (found := [each for each in found if each.name == name]):
        raise MoorageError(f"There is no {kind} {name!r}. `moorage {kind} ls` lists them.")
    if target.json:
        show_json(found)
        return
    blocks = ["\n  ".join(_lines(each, *describe(each), is_whole=bool(name))) for each in found]
    show("\n\n".join(blocks) or f"There is no {kind}. `moorage {kind} add --help` says how.")
    if found and not has_host:
        tell(f"{NO_HOST} Until one runs, no {kind} starts a task.")


def _lines(
    own: Schedule | Webhook, first: list[str], time: Callable[[int], str], *, is_whole: bool
) -> Iterator[str]:
    task = own.task
    yield from first
    yield f"task: {clip(one_line(task.text), TEXT_CHARS if is_whole else 80)}"
    start = task.base or (task.land and task.land.into)
    place = task.repository.url if task.repository else task.cwd
    yield f"with: {task.agent} in {place}{f', from {start}' if start else ''}"
    if is_whole:
        yield f"added: {time(own.added_at)} by {own.added_by}"
    for place_in_list, run in enumerate(own.runs if is_whole else _telling(own.runs)):
        said = run.reason or short_id(run.session_id or "")
        yield f"{'     ' if place_in_list else 'runs:'} {time(run.at)}  {run.outcome}  {said}"


def _telling(runs: Sequence[TriggerRun]) -> Sequence[TriggerRun]:
    """The last, and the one before it if that did not start, as after an outage."""
    return [run for place, run in enumerate(runs[:2]) if not place or run.outcome != "started"]
