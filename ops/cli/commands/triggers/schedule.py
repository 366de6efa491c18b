"""`moorage schedule`."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any

from moorage.actors.machine import calendar
from moorage.events.model.triggers import Timing
from moorage.ops.cli.commands.triggers import shared
from moorage.ops.cli.display.plain import report, tell
from moorage.ops.cli.lookup import connect, launch_env
from moorage.ops.cli.target import Target
from moorage.ops.client import BlockingClient
from moorage.ops.errors import MoorageError, UsageError
from moorage.ops.protocol.triggers import Schedule
from moorage.ops.replay import times
from moorage.storage.store import Store


def _now_ms() -> int:
    return round(time.time() * 1000)


def _timing(cron: str | None, at: str | None, tz: str | None) -> Timing:
    """Checked here too, so that a mistake starts no host."""
    if (cron is None) == (at is None):
        raise UsageError("Give either --cron, such as --cron '30 3 * * *', or --at for one run.")
    try:
        tz = calendar.own_zone() if tz is None else tz
        at_ms = None if at is None else times.to_come(at, _now_ms(), calendar.zone(tz))
        calendar.check(timing := Timing(tz, cron and cron.strip(), at_ms), _now_ms())
    except ValueError as error:
        raise UsageError(str(error)) from error
    return timing


def add(
    target: Target,
    name: str,
    text: str,
    given: Mapping[str, Any],
    *,
    cron: str | None,
    at: str | None,
    tz: str | None,
) -> None:
    timing = _timing(cron, at, tz)
    task = shared.task_of(target, "schedule", name, text, given)
    moment = datetime.fromtimestamp(timing.at / 1000).astimezone() if timing.at else None
    with shared.running_host(target) as client:
        added = client.add_schedule(
            name, task, cron=cron, at=moment, tz=timing.tz, env=launch_env(target)
        )
    own = added.schedule
    report(target, own, "\n".join(_shown(own, each) for each in own.upcoming))
    shared.warn(target, added, own.task)
    if not target.json:
        tell(f"Added, in {own.tz}. It needs a running host. Try it: moorage schedule run {name}")


def _shown(own: Schedule, at_ms: int) -> str:
    with suppress(ValueError):  # a host may know a zone that this machine does not
        return calendar.shown(at_ms, own.tz)
    return calendar.shown(at_ms, "UTC")


def _described(own: Schedule) -> tuple[list[str], Callable[[int], str]]:
    when = f"{own.cron}  {own.tz}" if own.cron else f"once, {_shown(own, own.at or 0)}"
    upcoming = [f"next: {_shown(own, own.next)}"] if own.next else []
    return [f"{own.name}  {when}  {own.condition}", *upcoming], partial(_shown, own)


def ls(target: Target, name: str | None) -> None:
    def from_store(store: Store) -> tuple[Schedule, ...]:
        from moorage.ops.gateway.triggers import views

        return views.schedules(store, _now_ms())

    shared.listed(target, "schedule", name, BlockingClient.schedules, from_store, _described)


def set_paused(target: Target, name: str, *, paused: bool) -> None:
    with connect(target) as client:
        own = client.pause_schedule(name) if paused else client.resume_schedule(name)
    then = f"Next: {_shown(own, own.next)}" if own.next else "Its time is past."
    report(
        target, own, "Paused. A task that has started goes on." if paused else f"Resumed. {then}"
    )


def run(target: Target, name: str) -> None:
    with shared.running_host(target) as client:
        own = client.run_schedule(name)
    if own.outcome != "started":
        raise MoorageError(f"No task was started. {own.reason}")
    report(target, own, own.session_id or "")


def remove(target: Target, name: str) -> None:
    with connect(target) as client:
        client.remove_schedule(name)
    report(target, {"name": name, "removed": True}, "Removed. Its tasks stay.")
