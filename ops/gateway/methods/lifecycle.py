"""Making, naming and closing a session."""

from __future__ import annotations

import asyncio

from moorage.actors.runtime.requests import Reply
from moorage.actors.session import forks, rewinds
from moorage.events.decider.imports.types import PickUp
from moorage.events.decider.lifecycle.types import Close, Create, Ensure, SetTitle
from moorage.events.keys.levels import Need
from moorage.events.model import refusals
from moorage.events.model.base import Nothing
from moorage.events.model.identity import Identity
from moorage.events.model.operation import Operation
from moorage.events.model.refusals import Refusal
from moorage.events.model.tasks import Task
from moorage.ops import protocol
from moorage.ops.gateway import access, creation
from moorage.ops.gateway.commands import command, do, until_closed
from moorage.ops.gateway.handler import Call, Handler
from moorage.ops.gateway.mutations import earlier, mutation, mutation_by, planned
from moorage.storage import queries, slots


async def create(
    call: Call, key: str, operation: Operation, params: protocol.CreateParams
) -> Reply:
    identity, task = await asyncio.to_thread(_identify, call, params)
    if isinstance(identity, Identity):
        await access.check_new(call, identity)
        made = Create(
            operation,
            identity,
            creation.handle_of(params),
            task=task,
            output_schema=params.output_schema,
        )
        return await do(call, key, made, params.launch_env)
    # The ledger and the session are checked ahead of the method's own rules.
    with call.runtime.store.read() as txn:
        taken = queries.find(txn, key) and Refusal(refusals.CONFLICT, "That session exists.")
    return earlier(call, key, operation) or taken or identity


def _identify(call: Call, params: protocol.CreateParams) -> tuple[Identity | Refusal, Task | None]:
    """Under a limit or a pause, a new conversation gets no agent until it has work and a slot."""
    given = (params, call.services.config, call.runtime, call.as_sent.get("settings", ()))
    is_plain = not (params.location or params.account_home or creation.handle_of(params))
    with call.runtime.store.read() as txn:
        is_paused = slots.is_paused(txn)
    is_rationed = is_paused or call.runtime.settings().limits.is_set
    if not (is_plain and is_rationed) or params.settings.ephemeral:
        return creation.identify(*given), None
    found = creation.queued(*given)
    return found if isinstance(found, Refusal) else found[1], Task()


def need_to_create(call: Call, params: protocol.CreateParams) -> Need | None:
    if params.account_home:  # its settings can name any program to run
        return Need("console", "Naming an agent's home")
    if params.setup:  # it has the network, whatever the session has
        return Need("console", "Naming a set-up command")
    if creation.handle_of(params):
        return Need("console", "Resuming a conversation from an agent's home")
    return None


def ensure(operation: Operation, params: protocol.EnsureParams) -> Ensure:
    where = (params.location, params.account_home)
    return Ensure(operation, params.provider, params.agent, *where, params.provider_handle)


async def fork(call: Call, key: str, operation: Operation, params: protocol.ForkParams) -> Reply:
    original, own_id = params.source_session_id, params.envelope.session_id
    await do(call, original, PickUp(call.client_id), params.launch_env)

    def plan() -> Create:
        with call.runtime.store.read() as txn:
            made = forks.plan(txn, original, own_id, "client", operation)
        env = params.launch_env
        return rewinds.with_own_files(call.runtime, made, env) if params.new_worktree else made

    return await planned(call, key, operation, plan, params.launch_env)


async def close(call: Call, params: protocol.SessionParams) -> Nothing:
    await until_closed(call, params.session_id, Close(call.client_id))
    return Nothing()


HANDLERS = (
    Handler(protocol.CREATE, "run", mutation_by(create), need_to_create),
    Handler(protocol.ENSURE, "run", mutation(ensure)),
    Handler(protocol.FORK, "run", mutation_by(fork)),
    Handler(
        protocol.SET_TITLE,
        "run",
        command(lambda call, params: SetTitle(call.client_id, params.title)),
    ),
    Handler(protocol.CLOSE, "run", close),
)
