"""Storing the task of a slot or of a delivery, once for all time."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from moorage.actors.errors import LaunchError
from moorage.actors.machine import calendar
from moorage.actors.machine.site import HeldUpError
from moorage.events.decider.lifecycle.types import Create
from moorage.events.decider.triggers import payloads
from moorage.events.decider.triggers.payloads import Payload
from moorage.events.decider.triggers.types import Definition, RunTried, StartRun
from moorage.events.model import envelope, ids
from moorage.events.model.items import TextBlock
from moorage.events.model.operation import Operation, hosts_operation
from moorage.events.model.tasks import Task, TaskBatch
from moorage.events.model.triggers import TaskTrigger
from moorage.events.text.cutting import clip, one_line
from moorage.ops.gateway import adding
from moorage.ops.gateway.services import Services
from moorage.ops.gateway.task_homes import Home
from moorage.ops.gateway.triggers import homes
from moorage.ops.protocol.queue import NewTask
from moorage.storage import ledger, queries, tasks

# The ledger keeps an operation until a day after the time in its id, even once its session is
# deleted. So with the last time that an id can hold, the ledger remembers a run for good.
FOR_GOOD_MS = 10**13 - 1
REASON_CHARS = 500
CANNOT_START = (LaunchError, HeldUpError, OSError, ValueError)


class RunKey(NamedTuple):
    """What makes a run the same as another."""

    trigger: Definition
    key: str

    @property
    def session_id(self) -> str:
        return ids.session_id(self.trigger.id, self.key)

    @property
    def operation(self) -> Operation:
        own = self.trigger
        return hosts_operation(f"{own.kind} {own.name}", FOR_GOOD_MS, own.id, self.key)


class Delivery(NamedTuple):
    """`key` is made of what was signed. `id` is the sender's name for it, which may not be."""

    key: str
    id: str
    payload: Payload


def reason_of(error: Exception) -> str:
    return clip(one_line(str(error)), REASON_CHARS)


def start_run(services: Services, effect: StartRun) -> RunTried:
    """It blocks, and raises WriteError."""
    own, firing = effect.definition, effect.firing
    assert own.timing is not None
    run = RunKey(own, firing.operation_id or f"slot {firing.at}")
    with services.runtime.store.read() as txn:
        if ledger.knows(txn, run.session_id, run.operation.id):
            row = queries.find(txn, run.session_id)
            task = row.summary.session.task if row else None
            is_this = task is not None and task.request == effect.id  # from before a crash
            return RunTried(effect.id, "stored" if is_this else "known", run.session_id)
        if effect.after and tasks.is_under_way(txn, effect.after):
            return RunTried(effect.id, "busy", effect.after)
    try:
        when = calendar.shown(firing.at, own.timing.tz)
        cause = f"a run by hand on {when}" if firing.operation_id else f"the slot of {when}"
        queued = Task(request=effect.id, trigger=TaskTrigger("schedule", own.name, cause))
        services.store_tasks([_creation(services, run, queued, f"{own.name}, {when}")])
    except CANNOT_START as error:
        return RunTried(effect.id, "error", error=reason_of(error))
    return RunTried(effect.id, "stored", run.session_id)


def start_delivery(
    services: Services, own: Definition, delivery: Delivery, before_new: Callable[[], object]
) -> tuple[str, bool]:
    """Its session, and whether that is new. It blocks, and raises WriteError or CANNOT_START."""
    run, by_id = RunKey(own, delivery.key), envelope.digest([own.id, delivery.id])[:32]
    with services.adding:
        with services.runtime.store.read() as txn:
            if ledger.knows(txn, run.session_id, run.operation.id):
                return run.session_id, False
            if earlier := tasks.latest_with_key(txn, by_id):
                return earlier.session_id, False
        before_new()
        # As a batch, so that a burst of deliveries neither starts nor notifies all at once.
        has_limit = services.runtime.settings().limits.total is not None
        batch = TaskBatch(own.id, own.name, None if has_limit else adding.DEFAULT_PARALLEL)
        source = TaskTrigger("webhook", own.name, f"the delivery {delivery.id}")
        title = payloads.title(own.name, delivery.payload)
        creation = _creation(services, run, Task(by_id, batch=batch, trigger=source), title)
        services.store_tasks([_with_payload(creation, own, delivery.payload)])
    return run.session_id, True


def _creation(services: Services, run: RunKey, queued: Task, title: str) -> Create:
    runtime, own = services.runtime, run.trigger
    given, env = msgspec.convert(own.task, NewTask), services.trigger_envs.get(own.id)
    home = homes.home_of(runtime, services.current_config(), own.kind, given, env)
    if env is not None and not home.identity.placement:  # a node is sent no keys
        runtime.launcher.remember(name := f"trigger:{own.id}", env)
        home = Home(replace(home.identity, shares_env=name), home.warnings)
    queued = replace(queued, priority=given.priority, timeout_seconds=given.timeout_seconds)
    given = replace(given, title=given.title or title)
    return adding.creation_of(run.operation, run.session_id, given, queued, home)


def _with_payload(creation: Create, own: Definition, payload: Payload) -> Create:
    """A message has one author, so none of this one counts as the user's word."""
    assert creation.work is not None
    text, *images = creation.work.blocks
    assert isinstance(text, TextBlock)
    quoting = TextBlock(payloads.message(own.name, text.text, payload))
    work = replace(creation.work, blocks=(quoting, *images), is_quoted=True)
    land = creation.land and replace(creation.land, closes=payload.issue)
    return replace(creation, work=work, land=land)
