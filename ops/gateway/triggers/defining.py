"""Adding a schedule or a webhook, and giving it a command."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import msgspec

from moorage.actors.machine import calendar
from moorage.actors.runtime.requests import Finish
from moorage.events.decider.schema import TriggerState
from moorage.events.decider.triggers import rules
from moorage.events.decider.triggers.types import AddTrigger, Definition, address_of
from moorage.events.model import envelope, refusals
from moorage.events.model.operation import Once, Operation, hosts_operation
from moorage.events.model.refusals import Refusal
from moorage.events.model.triggers import DeliveryFilter, Timing, TriggerKind
from moorage.ops.gateway import adding
from moorage.ops.gateway.commands import ask
from moorage.ops.gateway.framing import from_refusal, named
from moorage.ops.gateway.handler import Call
from moorage.ops.gateway.offloading import in_thread
from moorage.ops.gateway.triggers import homes
from moorage.ops.protocol import triggers as protocol
from moorage.storage import ledger, triggers

MAX_OF_A_KIND = 100


class Added(NamedTuple):
    state: TriggerState
    warnings: tuple[str, ...]
    unstored: tuple[str, ...]


def timing_of(params: protocol.AddScheduleParams, now_ms: int) -> Timing:
    """It blocks, and raises ValueError."""
    cron = params.cron and " ".join(params.cron.split())
    timing = Timing(params.tz or calendar.own_zone(), cron, params.at)
    calendar.check(timing, now_ms)
    return timing


def load(call: Call, kind: TriggerKind, name: str) -> TriggerState:
    if re.fullmatch(protocol.NAME_PATTERN, name):
        with call.runtime.store.read() as txn:
            if (state := triggers.load(txn, kind, name)).trigger.definition:
                return state
    raise named(refusals.INVALID, f"There is no {kind} {name!r}. `moorage {kind} ls` lists them.")


def _operation(call: Call, name: str, request_id: str) -> Operation:
    return hosts_operation(call.client_id, 0, call.client_id, call.method, name, request_id)


def is_repeat(call: Call, kind: TriggerKind, params: protocol.TriggerParams) -> bool:
    if not re.fullmatch(protocol.NAME_PATTERN, params.name):
        return False
    operation = _operation(call, params.name, params.request_id)
    with call.runtime.store.read() as txn:
        return ledger.knows(txn, address_of(kind, params.name), operation.id)


async def command(
    call: Call,
    kind: TriggerKind,
    params: protocol.TriggerParams | protocol.AddTriggerParams,
    make: Callable[[Operation], Once],
) -> object:
    request = partial(Finish, make(_operation(call, params.name, params.request_id)))
    result = await ask(call.services.supervisor, address_of(kind, params.name), request)
    if isinstance(result, Refusal):
        raise from_refusal(result)
    return result


async def add(
    call: Call, params: protocol.AddTriggerParams, when: Timing | DeliveryFilter
) -> Added:
    services, name, env = call.services, params.name, params.launch_env
    kind: TriggerKind = "schedule" if isinstance(when, Timing) else "webhook"
    task, home = await in_thread(
        lambda: homes.pinned(call.runtime, services.current_config(), kind, params.task, env)
    )
    own_id = envelope.digest([call.client_id, kind, name, params.request_id])[:16]
    define = partial(Definition, own_id, name, msgspec.to_builtins(task), call.client_id)
    own = define(timing=when) if isinstance(when, Timing) else define(filter=when)
    async with services.defining:
        if _is_new(call, own):
            if kind == "webhook":  # first, since a secret with no webhook opens nothing
                await in_thread(services.webhook_secrets.make, name, own_id)
            if env is not None:
                services.trigger_envs[own_id] = env
            await command(call, kind, params, lambda operation: AddTrigger(operation, own))
        state = load(call, kind, name)
    return Added(state, home.warnings, await in_thread(adding.unstored, call, env, [home]))


def _is_new(call: Call, own: Definition) -> bool:
    """False for a repeat of the call that added it."""
    with call.runtime.store.read() as txn:
        taken = triggers.load(txn, own.kind, own.name).trigger.definition
        count = triggers.conditions(txn, own.kind).total()
    if taken and taken.id != own.id:
        raise from_refusal(rules.name_is_taken(own.kind, own.name))
    if not taken and count >= MAX_OF_A_KIND:
        said = f"A host may have {MAX_OF_A_KIND} {own.kind}s. Remove one first."
        raise named(refusals.CAPACITY, said)
    return taken is None
