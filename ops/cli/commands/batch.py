"""`moorage batch`."""

from __future__ import annotations

import os
from collections.abc import Sequence

from msgspec.structs import replace

from moorage.events.model.caps import Cap
from moorage.events.text.cutting import clip
from moorage.events.text.money import dollars
from moorage.ops.cli import task_options
from moorage.ops.cli.autostart import ensure_running
from moorage.ops.cli.backlogs.loading import tasks_in
from moorage.ops.cli.display.plain import show, show_json, tell
from moorage.ops.cli.host_description import defaults_for
from moorage.ops.cli.lookup import connect, launch_env
from moorage.ops.cli.target import Target
from moorage.ops.cli.task_options import TaskOptions
from moorage.ops.client import Backlog, BlockingClient
from moorage.ops.endpoint import data_folder
from moorage.ops.errors import UsageError
from moorage.ops.protocol.queue import AddedTasks


def batch(
    target: Target,
    file: str,
    flags: TaskOptions,
    parallel: int | None,
    *,
    again: bool,
    dry_run: bool,
) -> None:
    host, usd, flags = defaults_for(target), flags.usd, replace(flags, max_cost=None)
    tasks = tasks_in(file, flags, lambda options: task_options.as_task(options, target, host))
    if flags.branch and len(tasks) > 1:
        raise UsageError(
            "Tasks cannot share one --branch. To gather them, use --land merge --into."
        )
    if not target.url:
        ensure_running(data_folder(target.data))
    tasks = task_options.with_sessions_found(target, tasks)
    backlog = Backlog(file if file == "-" else os.path.realpath(file), parallel, again, usd)
    with connect(target) as client:
        added = client.add_tasks(tasks, backlog=backlog, dry_run=dry_run, env=launch_env(target))
        cap = None if dry_run else _cap(client, added, usd)
        is_paused = client.queue(limit=0).pause is not None
    if target.json:
        show_json(added.tasks)
    elif dry_run:
        show(
            "\n".join(f"{'new  ' if each.added else 'known'}  {each.name}" for each in added.tasks)
        )
    else:
        show("\n".join(each.session_id or "" for each in added.tasks))
    for warning in added.warnings:
        tell(warning)
    if added.unstored and any(each.added for each in added.tasks):
        tell(
            about_unstored(
                target, added.unstored, {each.agent or host.default_agent for each in tasks}
            )
        )
    tell(_summed_up(added, dry_run=dry_run))
    if cap:
        so_far = f", of which {dollars(cap.spent_usd)} is spent" * (cap.spent_usd > 0)
        tell(f"The batch stops at {dollars(cap.usd)}{so_far}.")
    if is_paused:
        tell("The queue is paused. To go on: moorage queue resume")


def _cap(client: BlockingClient, added: AddedTasks, usd: float | None) -> Cap | None:
    """New tasks bring the batch's cap along. Without any, it is changed through the latest one."""
    own = [each for each in added.tasks if each.added] or added.tasks
    session_id = own[-1].session_id or ""
    if usd is not None and not own[-1].added:
        client.set_cap(session_id, usd, scope="batch")
    return next((cap for cap in client.spending(session_id).caps if cap.scope == "batch"), None)


def about_unstored(target: Target, names: Sequence[str], agents: set[str]) -> str:
    tables = " and ".join(f"[agents.{each}]" for each in sorted(agents))
    return (
        f"Tasks that start after a restart of the host may lack: {clip(', '.join(names), 2000)}. "
        f"Export those that they need in your login shell's profile, or put them in `env` under "
        f"{tables} in {data_folder(target.data).config}."
    )


def _summed_up(added: AddedTasks, *, dry_run: bool) -> str:
    new = sum(each.added for each in added.tasks)
    known = len(added.tasks) - new
    pace = f", {added.parallel} at a time" if added.parallel and new > added.parallel else ""
    said = f"{'Would queue' if dry_run else 'Queued'} {new:,} task{'s' * (new != 1)}{pace}."
    if known:
        said += f" Known already: {known:,}; --again runs those that have finished anew."
    return said if dry_run else f"{said} See `moorage queue` now, and `moorage report` later."
