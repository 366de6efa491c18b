"""Making, naming, closing and deleting a session."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from typing import Literal

from moorage.actors.errors import LaunchError
from moorage.actors.machine import workspaces
from moorage.actors.machine.site import HeldUpError
from moorage.actors.runtime.requests import Reply
from moorage.actors.session import forks
from moorage.events.decider.lifecycle.types import Close, Create, Ensure, SetTitle, Unarchive
from moorage.events.model import refusals
from moorage.events.model.base import Nothing
from moorage.events.model.identity import Identity
from moorage.events.model.operation import Operation
from moorage.events.model.refusals import Refusal
from moorage.ops import protocol
from moorage.ops.gateway import creation
from moorage.ops.gateway.commands import command, do, until_closed
from moorage.ops.gateway.framing import RpcError, named
from moorage.ops.gateway.handler import Call, Handler
from moorage.ops.gateway.mutations import catch_up, earlier, mutation, mutation_by
from moorage.storage import queries


async def create(
    call: Call, key: str, operation: Operation, params: protocol.CreateParams
) -> Reply:
    config, given = call.services.config, call.as_sent.get("settings", ())
    identity = await asyncio.to_thread(creation.identify, params, config, call.runtime, given)
    if isinstance(identity, Identity):
        made = Create(operation, identity, creation.handle_of(params))
        return await do(call, key, made, params.launch_env)
    # The ledger and the session are checked ahead of the method's own rules.
    with call.runtime.store.read() as txn:
        taken = queries.find(txn, key) and Refusal(refusals.CONFLICT, "That session exists.")
    return earlier(call, key, operation) or taken or identity


def ensure(operation: Operation, params: protocol.EnsureParams) -> Ensure:
    where = (params.location, params.account_home)
    return Ensure(operation, params.provider, params.agent, *where, params.provider_handle)


async def fork(call: Call, key: str, operation: Operation, params: protocol.ForkParams) -> Reply:
    original, own_id = params.source_session_id, params.envelope.session_id
    await catch_up(call, original.lower(), params.launch_env)
    try:
        with call.runtime.store.read() as txn:
            made = forks.plan(txn, original, own_id, "client", operation)
    except queries.NoSessionError as missing:
        return earlier(call, key, operation) or missing.refusal
    except LaunchError as error:
        return earlier(call, key, operation) or Refusal(refusals.INVALID, str(error))
    return await do(call, key, made, params.launch_env)


async def _close(
    call: Call, session_id: str, then: Literal["keep", "archive", "delete"]
) -> Nothing:
    with call.runtime.store.read() as txn:
        others = queries.descendants(txn, session_id) if then == "archive" else []
        has_reviewers = then == "delete" and queries.reviewers(txn, session_id)
        is_stored = not queries.need(txn, session_id).summary.session.settings.ephemeral
    if has_reviewers and is_stored:
        await _delete_reviewers(call, session_id)
    await until_closed(call, session_id, Close(call.client_id, then))
    for each in others:
        await _close_if_there(call, each, Close(call.client_id, then))
    return Nothing()


async def _delete_reviewers(call: Call, session_id: str) -> None:
    """They hold copies of its journal. They go first, so that a retry still finds them."""
    await until_closed(call, session_id, Close(call.client_id))
    with call.runtime.store.read() as txn:
        reviewers = queries.reviewers(txn, session_id)
    for each in reviewers:
        await _close_if_there(call, each, Close(call.client_id, "delete"))


async def _close_if_there(call: Call, session_id: str, command: Close) -> None:
    try:
        await until_closed(call, session_id, command)
    except RpcError as error:
        if error.name != refusals.NOT_FOUND:
            raise


async def delete(call: Call, params: protocol.DeleteParams) -> Nothing:
    runtime = call.runtime
    with runtime.store.read() as txn:
        session = queries.need(txn, params.session_id).summary.session
        own = queries.own_files(txn, session.session_id, session.worktree, session.clone)
    machine = runtime.placer.machine(session.node) if session.node else runtime.site
    if any(own) and not params.discard_changes:
        try:
            lost = await asyncio.to_thread(
                lambda: machine.do(workspaces.unsaved, session.settings, *own)
            )
        except HeldUpError:
            lost = f"Its files are on node {session.node}, which cannot be reached. Wait for it"
        if lost:
            raise named(refusals.CONFLICT, f"{lost}, or delete with --force to discard them.")
    await _close(call, params.session_id, "delete")
    if any(own) and params.discard_changes:
        with suppress(HeldUpError):
            await asyncio.to_thread(
                lambda: machine.do(workspaces.remove, session.settings, *own, discard=True)
            )
    return Nothing()


HANDLERS = (
    Handler(protocol.CREATE, "run", mutation_by(create)),
    Handler(protocol.ENSURE, "run", mutation(ensure)),
    Handler(protocol.FORK, "run", mutation_by(fork)),
    Handler(
        protocol.SET_TITLE,
        "run",
        command(lambda call, params: SetTitle(call.client_id, params.title)),
    ),
    Handler(protocol.CLOSE, "run", lambda call, params: _close(call, params.session_id, "keep")),
    Handler(
        protocol.ARCHIVE, "run", lambda call, params: _close(call, params.session_id, "archive")
    ),
    Handler(protocol.UNARCHIVE, "run", command(lambda call, _: Unarchive(call.client_id))),
    Handler(protocol.DELETE, "run", delete),
)
