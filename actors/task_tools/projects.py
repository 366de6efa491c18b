"""Finding out which threads are within a caller's reach."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path

from moorage.actors.machine.repositories import repository_of
from moorage.actors.machine.site import Site
from moorage.actors.runtime.shared import Runtime
from moorage.actors.task_tools import jobs
from moorage.actors.task_tools.jobs import Caller, Work
from moorage.events.model.identity import OUTSIDE, Identity
from moorage.events.model.session import Session
from moorage.events.projections.summary import Summary
from moorage.events.task_tools import reach
from moorage.events.task_tools.reach import Standing
from moorage.storage import queries

Rule = Callable[[Standing, Standing], bool]
Within = Callable[[str], bool]  # of a thread's id


def within(
    runtime: Runtime, caller: Caller, rule: Rule, thread_ids: Iterable[str] | None = None
) -> Work[Within]:
    """Which of those threads, or of all, the rule lets the caller have."""
    if runtime.tuning.thread_reach == "host" and not caller.identity.is_unattended:
        return lambda _: True
    found = yield from jobs.offload(lambda: _within(runtime, caller, rule, thread_ids))
    return lambda thread_id: thread_id.lower() in found


def _within(
    runtime: Runtime, caller: Caller, rule: Rule, thread_ids: Iterable[str] | None
) -> set[str]:
    own, summaries = caller.identity, _summaries(runtime, thread_ids)
    machine = own.location.execution_host_id
    here = [each.session for each in summaries]
    here = [each for each in here if each.location.execution_host_id == machine]
    known = runtime.machine(own).do(_repositories, {own.cwd, *(each.cwd for each in here)})

    def project(of: Identity | Session) -> reach.Project:
        repository = of.worktree.repository if of.worktree else known.get(of.cwd, of.cwd)
        return reach.project(of.location.execution_host_id, repository, of.clone)

    def standing(of: Summary) -> Standing:
        top = reach.top(of.session.session_id, of.lineage)
        return Standing(project(of.session), top, of.root == OUTSIDE)

    top = reach.top(own.session_id, own.lineage) if caller.key else OUTSIDE
    callers = Standing(project(own), top)
    return {each.session.session_id.lower() for each in summaries if rule(callers, standing(each))}


def _summaries(runtime: Runtime, thread_ids: Iterable[str] | None) -> list[Summary]:
    with runtime.store.read() as txn:
        if thread_ids is None:
            thread_ids = [session.session_id for _, session in queries.newest_first(txn)]
        return [row.summary for each in thread_ids if (row := queries.find(txn, each))]


def _repositories(site: Site, directories: set[str]) -> dict[str, str]:
    return {directory: repository_of(Path(directory)) for directory in directories}
