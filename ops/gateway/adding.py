"""Turning a request's tasks into sessions, all in one transaction."""

from __future__ import annotations

import os
import unicodedata
import uuid
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from moorage.actors.machine.repositories import repository_of
from moorage.events.decider.lifecycle.types import Create
from moorage.events.decider.queue import assigning
from moorage.events.model import envelope
from moorage.events.model.caps import CapsWanted
from moorage.events.model.landing import LandingPlan
from moorage.events.model.operation import Operation, hosts_operation
from moorage.events.model.session import Session
from moorage.events.model.tasks import Task, TaskBatch
from moorage.events.text.cutting import clip, one_line
from moorage.ops.gateway import access, capping, creation, task_homes
from moorage.ops.gateway.handler import Call
from moorage.ops.gateway.task_homes import Home
from moorage.ops.protocol.queue import AddedTask, AddedTasks, AddTasksParams, NewTask
from moorage.storage import queries, tasks

DEFAULT_PARALLEL = 4
NAME_CHARS = 80
NO_CAPS = CapsWanted()


def add(call: Call, params: AddTasksParams) -> AddedTasks:
    """It blocks, and raises LaunchError or ValueError."""
    _check_names(params.tasks)
    batch, env_name = _batch(call, params), f"tasks:{uuid.uuid4()}"
    unique: dict[str, tuple[NewTask, Home]] = {}
    for place, pair in enumerate(zip(params.tasks, _homes(call, params, env_name), strict=True)):
        unique.setdefault(_key(params, batch, place, pair[0]), pair)
    is_capped = params.backlog is not None and params.backlog.max_cost is not None
    pairs = ((task, home.identity) for task, home in unique.values())
    capping.check_tasks(call.runtime, pairs, is_capped=is_capped)
    with call.services.adding:
        known = _known(call, params, list(unique))
        shared = capping.of_batch(call, params, batch) if batch else NO_CAPS
        ids = {key: known[key].session_id if key in known else str(uuid.uuid4()) for key in unique}
        named = {task.name: ids[key] for key, (task, _) in unique.items()}
        named |= _sessions_named(call, params.tasks, named)
        if not params.dry_run and len(known) < len(unique):
            call.runtime.launcher.remember(env_name, params.launch_env)
            call.services.store_tasks(
                _creation(
                    call, ids[key], task, _queued(params, batch, key, task, named), home, shared
                )
                for key, (task, home) in unique.items()
                if key not in known
            )
    listed = (_listed(params, task, ids[key], known.get(key)) for key, (task, _) in unique.items())
    homes = [home for _, home in unique.values()]
    warnings = [*dict.fromkeys(each for home in homes for each in home.warnings)]
    if twice := len(params.tasks) - len(unique):
        warnings.append(f"Tasks that only repeat an earlier one's text are left out: {twice}.")
    lost = unstored(call, params.launch_env, homes)
    return AddedTasks(tuple(listed), tuple(warnings), lost, batch.parallel if batch else None)


def _queued(
    params: AddTasksParams,
    batch: TaskBatch | None,
    key: str,
    given: NewTask,
    ids: Mapping[str | None, str],
) -> Task:
    after = tuple(dict.fromkeys(ids[each].lower() for each in given.after))
    own = (given.name, batch, given.priority, after, given.timeout_seconds)
    return Task(key, params.request_id, *own)


def _listed(
    params: AddTasksParams, task: NewTask, session_id: str, before: Session | None
) -> AddedTask:
    name = task.name or clip(one_line(task.text[: 8 * NAME_CHARS]), NAME_CHARS)
    if before is None:
        return AddedTask(None if params.dry_run else session_id, name, added=True)
    return AddedTask(
        session_id, name, bool(before.task and before.task.request == params.request_id)
    )


def _check_names(given: Sequence[NewTask]) -> None:
    counts = Counter(task.name for task in given if task.name)
    if twice := next((name for name, count in counts.items() if count > 1), None):
        raise ValueError(f"Two tasks have the name {twice!r}. Rename one.")
    if cycle := assigning.cycle_in({task.name: task.after for task in given if task.name}):
        raise ValueError(f"These tasks wait for each other: {clip(' after '.join(cycle), 500)}.")


def _homes(call: Call, params: AddTasksParams, env_name: str) -> list[Home]:
    config, is_unattended = call.services.current_config(), params.backlog is not None
    found: dict[bytes, Home] = {}
    shapes = [task_homes.what_shapes_its_home(task) for task in params.tasks]
    keys = [msgspec.json.encode(shape) for shape in shapes]
    for key, shape in dict(zip(keys, shapes, strict=True)).items():
        home = task_homes.home_of(
            call.runtime, config, shape, params.launch_env, is_unattended=is_unattended
        )
        if call.holder.is_limited:
            access.check_identity(call, home.identity, shape.check)
        shared = None if home.identity.placement else env_name  # a node is sent no keys
        found[key] = Home(replace(home.identity, shares_env=shared), home.warnings)
    return [found[key] for key in keys]


def _repository(task: NewTask) -> str:
    if task.repository:
        return task.repository.url
    return repository_of(Path(os.path.realpath(task.cwd or "/")))


def _batch(call: Call, params: AddTasksParams) -> TaskBatch | None:
    if (backlog := params.backlog) is None:
        return None
    has_limit = call.runtime.settings().limits.total is not None
    parallel = backlog.parallel or (None if has_limit else DEFAULT_PARALLEL)
    own_id = envelope.digest([_repository(params.tasks[0]), backlog.file])[:16]
    return TaskBatch(own_id, "stdin" if backlog.file == "-" else Path(backlog.file).name, parallel)


def _key(params: AddTasksParams, batch: TaskBatch | None, place: int, task: NewTask) -> str:
    if batch is None:
        return envelope.digest([params.request_id, place])[:32]
    # An editor may wrap lines or compose accents anew, and that makes no other task.
    known_by = unicodedata.normalize("NFC", task.name or one_line(task.text))
    return envelope.digest([batch.id, bool(task.name), known_by])[:32]


def _known(call: Call, params: AddTasksParams, keys: Sequence[str]) -> dict[str, Session]:
    again = params.backlog is not None and params.backlog.again

    def stands(session: Session) -> bool:
        own = session.task
        if own is None or not again or own.request == params.request_id:
            return True
        return not (own.standing.is_done or own.standing.outcome in ("failed", "cancelled"))

    with call.runtime.store.read() as txn:
        found = ((key, tasks.latest_with_key(txn, key)) for key in keys)
        return {key: session for key, session in found if session and stands(session)}


def _sessions_named(
    call: Call, given: Sequence[NewTask], by_name: Mapping[str | None, str]
) -> dict[str | None, str]:
    found: dict[str | None, str] = {}
    with call.runtime.store.read() as txn:
        for name in {each for task in given for each in task.after if each not in by_name}:
            if (row := queries.find(txn, name)) is None:
                raise ValueError(f"`after` names {name!r}, which is no task here and no session.")
            found[name] = row.summary.session.session_id
    return found


def _creation(
    call: Call, session_id: str, given: NewTask, task: Task, home: Home, shared: CapsWanted
) -> Create:
    # Under another name, so that a long backlog does not use up the client's operations for a day.
    client_id = f"{call.client_id} (batch)" if task.batch else call.client_id
    operation = hosts_operation(client_id, call.runtime.now_ms(), session_id)
    operation = replace(operation, is_keyed=call.sender is not None)
    return creation_of(operation, session_id, given, task, home, shared)


def creation_of(
    operation: Operation,
    session_id: str,
    given: NewTask,
    task: Task,
    home: Home,
    shared: CapsWanted = NO_CAPS,
) -> Create:
    identity = replace(home.identity, session_id=session_id, epoch=creation.new_epoch())
    if identity.setup:
        identity = replace(identity, setup=replace(identity.setup, session_id=session_id))
    is_goal = bool(given.goal or given.land or given.check or given.budget)
    work = assigning.assignment(
        given.text,
        given.images,
        given.issue,
        is_goal=is_goal,
        budget=given.budget,
        check=given.check,
    )
    land: LandingPlan | None = given.land
    if land and given.issue:
        land = replace(land, closes=given.issue)
    return Create(
        operation,
        identity,
        title=given.title or given.name,
        model=given.model,
        effort=given.effort,
        land=land,
        task=task,
        work=work,
        caps=None if (caps := replace(shared, usd=given.max_cost)) == NO_CAPS else caps,
        fallbacks=given.fallbacks,
        output_schema=given.output_schema,
    )


def unstored(call: Call, env: Mapping[str, str] | None, homes: Sequence[Home]) -> tuple[str, ...]:
    agents = {home.identity.agent for home in homes if not home.identity.placement}
    launcher = call.runtime.launcher
    return tuple(sorted({name for each in agents for name in launcher.only_given(each, env or {})}))
