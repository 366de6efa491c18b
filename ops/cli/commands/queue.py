"""`moorage queue`, `cancel` and `retry`."""

from __future__ import annotations

import time
from collections.abc import Callable

from moorage.events.text.wording import duration, name_of, short_id
from moorage.ops import config
from moorage.ops.cli.commands.ls import NO_HOST
from moorage.ops.cli.display.plain import report, show_json, tell
from moorage.ops.cli.lookup import connect, find_session, launch_env, reading
from moorage.ops.cli.target import Target
from moorage.ops.client import BlockingClient, RefusedError
from moorage.ops.endpoint import data_folder
from moorage.ops.protocol.queue import Queue, QueueParams

FIRST_SHOWN = 100


def _read(target: Target, limit: int | None) -> tuple[Queue, bool]:
    """With whether a host has answered."""
    with reading(target) as source:
        if isinstance(source, BlockingClient):
            return source.queue(limit), True
        from moorage.ops.gateway.methods.queue import listed

        if (store := getattr(source, "store", None)) is None:
            return Queue((), 0, 0), False
        limits = config.load(data_folder(target.data).config).limits
        return listed(store, limits, QueueParams(limit)), False


def list_queue(target: Target, *, everything: bool) -> None:
    found, has_host = _read(target, None if everything or target.json else FIRST_SHOWN)
    if target.json:
        show_json(found.waiting)
    elif found.waiting:
        _print(found)
    if not target.json:
        shown = f" These are the first {len(found.waiting)}; --all lists the rest too."
        shown *= found.total > len(found.waiting)
        tell(f"{found.total:,} waiting, {found.working:,} at work.{shown}")
    if found.pause:
        tell(f"The queue is paused. {found.pause.reason or ''}".strip())
        tell("To go on: moorage queue resume")
    if not (has_host or target.json):
        tell(NO_HOST)


def _print(found: Queue) -> None:
    from moorage.ops.cli.display import render

    has_priorities = any(each.priority for each in found.waiting)
    rows = [
        [
            short_id(each.session_id),
            each.waiting_for,
            *[str(each.priority)] * has_priorities,
            duration(max(0, time.time() - each.since / 1000)).split()[0],
            each.title,
        ]
        for each in found.waiting
    ]
    render.print_table(["ID", "WAITING FOR", *["PRIORITY"] * has_priorities, "AGE", "TITLE"], rows)


def set_paused(target: Target, *, paused: bool) -> None:
    with connect(target) as client:
        client.pause_queue() if paused else client.resume_queue()
    said = "Paused. What is at work goes on, and nothing new starts." if paused else "Resumed."
    report(target, {"paused": paused}, said)


def cancel(target: Target, names: list[str]) -> int:
    return _for_each(target, names, "Cancelled", lambda client, own: client.cancel(own))


def retry(target: Target, names: list[str]) -> int:
    env = launch_env(target)
    return _for_each(target, names, "Queued again", lambda client, own: client.retry(own, env=env))


def _for_each(
    target: Target, names: list[str], done: str, act: Callable[[BlockingClient, str], None]
) -> int:
    """One that is refused does not keep the rest from being done."""
    results = []
    with connect(target) as client:
        for session in [find_session(client, name) for name in names]:
            error = None
            try:
                act(client, session.session_id)
            except RefusedError as refused:
                error = str(refused)
            results.append({"sessionId": session.session_id, "ok": error is None, "error": error})
            if error:
                tell(f"{short_id(session.session_id)}: {error}")
            elif not target.json:
                report(target, None, f"{done}: {short_id(session.session_id)} {name_of(session)}")
    if target.json:
        show_json(results)
    return int(not all(each["ok"] for each in results))
