"""Rows whose params have an envelope: each enters an operation, and waits for its result."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypeVar

from moorage.actors.errors import LaunchError
from moorage.actors.machine.site import HeldUpError
from moorage.actors.runtime.requests import Reply
from moorage.events.decider.schema import Mutation
from moorage.events.model import envelope, refusals
from moorage.events.model.operation import IdempotencyKey, Operation
from moorage.events.model.refusals import Refusal
from moorage.ops import protocol
from moorage.ops.gateway.commands import do
from moorage.ops.gateway.framing import INVALID_REQUESTS, from_refusal
from moorage.ops.gateway.handler import Call, Run
from moorage.ops.hub import Watch
from moorage.ops.protocol import MutationParams, MutationResult
from moorage.storage import ledger, queries
from moorage.storage.errors import DamagedError
from moorage.storage.ledger import Entered

M = TypeVar("M", bound=MutationParams)

# An actor that fails between its commit and its word of it would otherwise strand its waiters.
RECHECK_S = 2


def mutation(make: Callable[[Operation, M], Mutation]) -> Run[M, MutationResult[Any]]:
    """For one that its params say in full."""

    async def submit(call: Call, key: str, operation: Operation, params: M) -> Reply:
        env = getattr(params, "launch_env", None)  # only those that may start an agent have one
        return await do(call, key, make(operation, params), env)

    return mutation_by(submit)


def mutation_by(
    submit: Callable[[Call, str, Operation, M], Awaitable[Reply]],
) -> Run[M, MutationResult[Any]]:
    """For one that gathers facts first. `submit` is given the key of the envelope's session."""

    async def run(call: Call, params: M) -> MutationResult[Any]:
        operation = _operation(call, params)
        if isinstance(operation, Refusal):
            return _refused(operation)
        hub, key = call.services.hub, params.envelope.session_id.lower()
        try:
            with hub.watch(key, operation.id) as watch:
                reply = await submit(call, key, operation, params)
                if isinstance(reply, Refusal):
                    return _refused(reply)
                assert reply is not None, "a mutation is entered or refused"
                if not reply.replayed:
                    return await _result(call, reply, watch)
            with hub.watch(reply.address, reply.operation_id) as watch:
                return await _result(call, reply, watch)
        except DamagedError as damage:
            return _refused(Refusal(refusals.UNREADABLE, str(damage)))

    return run


async def planned(
    call: Call,
    key: str,
    operation: Operation,
    plan: Callable[[], Mutation],
    env: Mapping[str, str] | None = None,
) -> Reply:
    """Submits what `plan` makes, which may block or fail. A repeat is not planned again."""
    if (known := earlier(call, key, operation)) is not None:
        return known
    try:
        made = await asyncio.to_thread(plan)
    except (queries.NoSessionError, HeldUpError) as error:
        return error.refusal
    except LaunchError as error:
        return Refusal(refusals.INVALID, str(error))
    return await do(call, key, made, env)


def earlier(call: Call, key: str, operation: Operation) -> Reply:
    """The ledger's word on it, which comes ahead of a method's own refusal."""
    runtime = call.runtime
    with runtime.store.read() as txn:
        capacity = runtime.tuning.operations_per_client
        return ledger.admit(txn, key, operation, runtime.now_ms(), capacity)


async def _result(call: Call, entered: Entered, watch: Watch) -> MutationResult[object]:
    no_event_to_come = False
    while True:
        # An operation that is refused late leaves the ledger, so only its event says why.
        if watch.settled and watch.settled.refusal:
            return _refused(watch.settled.refusal)
        with call.runtime.store.read() as txn:
            outcome = queries.outcome(txn, entered)
        if isinstance(outcome, queries.Outcome):
            return MutationResult(
                True, entered.replayed, outcome.fence, outcome.cursor, outcome.value
            )
        if outcome and (entered.replayed or no_event_to_come):
            return _refused(outcome)
        no_event_to_come = not await watch.next_change(RECHECK_S) or watch.settled is not None


def _refused(refusal: Refusal) -> MutationResult[object]:
    if refusal.code in INVALID_REQUESTS:
        raise from_refusal(refusal)
    return MutationResult(False, refusal=refusal)


def _operation(call: Call, params: MutationParams) -> Operation | Refusal:
    given = params.envelope
    fields = {name: value for name, value in call.as_sent.items() if name != "envelope"}
    fingerprint = envelope.fingerprint(
        call.method, given.session_id, fields, given.expected_runtime_fence
    )
    if fingerprint != given.payload_fingerprint:
        return Refusal(
            refusals.OPERATION_CONFLICT, "payloadFingerprint does not match the request."
        )
    key = None
    if name := fields.pop("idempotencyKey", None):
        # A repeat may come from another shell, and for `create` under another session id.
        fields.pop("launchEnv", None)
        scope = None if isinstance(params, protocol.CreateParams) else given.session_id.lower()
        key = IdempotencyKey(envelope.digest([scope, name]), envelope.digest(fields))
    own_id, fence = given.client_operation_id, given.expected_runtime_fence
    is_keyed = call.sender is not None
    return Operation(own_id, call.client_id, fingerprint, fence, key, is_keyed=is_keyed)
