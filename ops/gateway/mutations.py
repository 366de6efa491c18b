"""The methods that change a session: each becomes a command, and waits for its recorded result."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, Literal, TypeVar

from moorage.actors.errors import LaunchError
from moorage.actors.machine import agent_io
from moorage.actors.machine.site import HeldUpError
from moorage.actors.runtime.actor import Ref
from moorage.actors.runtime.requests import AskActivity, Do, Reply, Request
from moorage.actors.runtime.shared import Runtime
from moorage.actors.runtime.supervisor import Route, SupervisorMessage
from moorage.actors.session import forks
from moorage.events.decider.approvals.types import Respond
from moorage.events.decider.context.types import ResetContext
from moorage.events.decider.delivery.types import Send
from moorage.events.decider.goals.types import ChangeGoal
from moorage.events.decider.guardian.types import OverrideDenial
from moorage.events.decider.imports.types import HandOff, ImportFile, PickUp
from moorage.events.decider.injected_items.types import Inject, Recorded
from moorage.events.decider.lifecycle.types import Close, Create, Ensure, SetOption
from moorage.events.decider.schema import Command, Mutation
from moorage.events.decider.settings.types import Configure
from moorage.events.decider.turns.types import Cancel
from moorage.events.model import envelope, refusals
from moorage.events.model.identity import Identity
from moorage.events.model.items import TextBlock
from moorage.events.model.operation import IdempotencyKey, Operation
from moorage.events.model.refusals import Refusal
from moorage.events.model.session import Activity
from moorage.events.projections.summary import Summary
from moorage.events.text.redaction import Redactor, secrets_in
from moorage.ops import protocol
from moorage.ops.config import Config
from moorage.ops.gateway import conversations, creation
from moorage.ops.gateway.framing import INVALID_REQUESTS, RpcError, from_refusal
from moorage.ops.gateway.methods import injected_items
from moorage.ops.hub import Hub, Watch
from moorage.ops.protocol import MutationParams, MutationResult
from moorage.storage import ledger, log, queries
from moorage.storage.errors import DamagedError
from moorage.storage.ledger import Entered

T = TypeVar("T")

# An actor that fails between its commit and its word of it would otherwise strand its waiters.
RECHECK_S = 2
# What the journal shows for a code review, and what an agent that has none of its own is asked.
CODE_REVIEW = (
    "Review the uncommitted changes in this workspace: staged, unstaged and new files. "
    "Change nothing. List the faults that you find, the worst first, each with its file and line."
)


async def ask(
    supervisor: Ref[SupervisorMessage], key: str, request: Callable[[Future[T]], Request]
) -> T:
    reply: Future[T] = Future()
    reply.set_running_or_notify_cancel()  # a client that leaves must not cancel it under the actor
    if not supervisor.tell(Route(key, request(reply))):
        raise from_refusal(refusals.SHUTTING_DOWN)
    return await asyncio.wrap_future(reply)


async def in_thread(work: Callable[..., T], *arguments: object) -> T:
    """For work on files and settings, whose faults are the caller's to mend."""
    try:
        return await asyncio.to_thread(work, *arguments)
    except HeldUpError as held:
        raise from_refusal(held.refusal) from held
    except (LaunchError, OSError, ValueError) as error:
        raise from_refusal(Refusal(refusals.INVALID, str(error))) from error


class Mutations:
    def __init__(
        self, runtime: Runtime, config: Config, hub: Hub, supervisor: Ref[SupervisorMessage]
    ) -> None:
        self._runtime = runtime
        self._config = config
        self._hub = hub
        self._supervisor = supervisor

    async def mutate(
        self, method: str, params: MutationParams, as_sent: Mapping[str, Any], client_id: str
    ) -> MutationResult[object]:
        operation = _operation(method, params, as_sent, client_id)
        if isinstance(operation, Refusal):
            return _refused(operation)
        key = params.envelope.session_id.lower()
        try:
            with self._hub.watch(key, operation.id) as watch:
                reply = await self._submit(key, params, operation, as_sent)
                if isinstance(reply, Refusal):
                    return _refused(reply)
                assert reply is not None, "a mutation is entered or refused"
                if not reply.replayed:
                    return await self._result(reply, watch)
            with self._hub.watch(reply.session_key, reply.operation_id) as watch:
                return await self._result(reply, watch)
        except DamagedError as damage:
            return _refused(Refusal(refusals.UNREADABLE, str(damage)))

    async def _submit(
        self,
        key: str,
        params: MutationParams,
        operation: Operation,
        as_sent: Mapping[str, Any],
    ) -> Reply:
        if isinstance(params, protocol.ForkParams):
            return await self._fork(key, params, operation)
        if not isinstance(params, protocol.CreateParams | protocol.ImportParams):
            launch_env = getattr(params, "launch_env", None)
            await self._catch_up(key, operation.client_id, launch_env)
            if isinstance(params, protocol.InjectParams):
                items = await asyncio.to_thread(self._recorded, key, params)
                return await self._do(key, Inject(operation, items))
            if isinstance(params, protocol.ConfigureParams) and (
                objection := await asyncio.to_thread(self._check_change, key, params, operation)
            ):
                return objection
            return await self._do(key, _command(params, operation), launch_env)
        runtime, named = self._runtime, as_sent.get("settings", ())
        identity = await asyncio.to_thread(creation.identify, params, self._config, runtime, named)
        if isinstance(identity, Identity):
            return await self._do(key, _creation(params, operation, identity), params.launch_env)
        if isinstance(params, protocol.ImportParams):
            return identity
        # The ledger and the session are checked ahead of the method's own rules.
        with runtime.store.read() as txn:
            taken = queries.find(txn, key) and Refusal(refusals.CONFLICT, "That session exists.")
        return self._earlier(key, operation) or taken or identity

    def _earlier(self, key: str, operation: Operation) -> Reply:
        runtime = self._runtime
        with runtime.store.read() as txn:
            capacity = runtime.tuning.operations_per_client
            return ledger.admit(txn, key, operation, runtime.now_ms(), capacity)

    def _check_change(
        self, key: str, params: protocol.ConfigureParams, operation: Operation
    ) -> Reply:
        with self._runtime.store.read() as txn:
            state = log.load(txn, key).state
        if not state.exists or state.duty:
            return None  # the session says so itself
        refusal = creation.check_change(state.identity, params.settings, self._runtime)
        return refusal and (self._earlier(key, operation) or refusal)

    async def _fork(self, key: str, params: protocol.ForkParams, operation: Operation) -> Reply:
        original, own_id = params.source_session_id, params.envelope.session_id
        await self._catch_up(original.lower(), operation.client_id, params.launch_env)
        try:
            with self._runtime.store.read() as txn:
                create = forks.plan(txn, original, own_id, "client", operation)
        except queries.NoSessionError as missing:
            return self._earlier(key, operation) or missing.refusal
        except LaunchError as error:
            return self._earlier(key, operation) or Refusal(refusals.INVALID, str(error))
        return await self._do(key, create, params.launch_env)

    def redactor(self, env: Mapping[str, str] | None) -> Redactor:
        return Redactor([self._runtime.token, *secrets_in(os.environ), *secrets_in(env or {})])

    def _recorded(self, key: str, params: protocol.InjectParams) -> tuple[Recorded, ...]:
        with self._runtime.store.read() as txn:
            identity = log.load(txn, key).state.lifecycle.identity
        secrets = [self._runtime.token, *secrets_in(os.environ)]
        with suppress(HeldUpError):
            if identity:
                secrets += self._runtime.machine(identity).do(agent_io.likely_secrets, identity)
        return injected_items.convert(params.items, Redactor(secrets))

    async def _do(
        self, key: str, command: Command, launch_env: Mapping[str, str] | None = None
    ) -> Reply:
        return await ask(self._supervisor, key, lambda reply: Do(command, launch_env, reply))

    async def _result(self, entered: Entered, watch: Watch) -> MutationResult[object]:
        no_event_to_come = False
        while True:
            # An operation that is refused late leaves the ledger, so only its event says why.
            if watch.settled and watch.settled.refusal:
                return _refused(watch.settled.refusal)
            with self._runtime.store.read() as txn:
                outcome = queries.outcome(txn, entered)
            if isinstance(outcome, queries.Outcome):
                return MutationResult(
                    True, entered.replayed, outcome.fence, outcome.cursor, outcome.value
                )
            if outcome and (entered.replayed or no_event_to_come):
                return _refused(outcome)
            no_event_to_come = not await watch.next_change(RECHECK_S) or watch.settled is not None

    async def command(
        self, session_id: str, command: Command, env: Mapping[str, str] | None = None
    ) -> None:
        if isinstance(reply := await self._do(session_id.lower(), command, env), Refusal):
            raise from_refusal(reply)

    async def close(
        self, session_id: str, client_id: str, then: Literal["keep", "archive", "delete"]
    ) -> None:
        with self._runtime.store.read() as txn:
            others = queries.descendants(txn, session_id) if then == "archive" else []
            has_reviewers = then == "delete" and queries.reviewers(txn, session_id)
            is_stored = not queries.need(txn, session_id).summary.session.settings.ephemeral
        if has_reviewers and is_stored:
            await self._delete_reviewers(session_id, client_id)
        await self._until_closed(session_id, Close(client_id, then))
        for each in others:
            await self._close_if_there(each, Close(client_id, then))

    async def _delete_reviewers(self, session_id: str, client_id: str) -> None:
        """They hold copies of its journal. They go first, so that a retry still finds them."""
        await self._until_closed(session_id, Close(client_id))
        with self._runtime.store.read() as txn:
            reviewers = queries.reviewers(txn, session_id)
        for each in reviewers:
            await self._close_if_there(each, Close(client_id, "delete"))

    async def _close_if_there(self, session_id: str, command: Close) -> None:
        try:
            await self._until_closed(session_id, command)
        except RpcError as error:
            if error.name != refusals.NOT_FOUND:
                raise

    async def _until_closed(self, session_id: str, command: Command) -> None:
        with self._hub.watch(session_id.lower()) as watch:
            await self.command(session_id, command)
            while not watch.closed:
                if watch.doubt:
                    raise from_refusal(watch.doubt)
                await watch.next_change()

    async def hand_off(self, session_id: str, client_id: str) -> protocol.HandedOff:
        with self._runtime.store.read() as txn:
            session = queries.need(txn, session_id).summary.session
            identity = log.load(txn, session_id.lower()).state.identity
        launcher = self._runtime.launcher
        handed = await in_thread(conversations.resume_command, launcher, identity, session)
        await self._until_closed(session_id, HandOff(client_id))
        return handed

    async def pick_up(self, session_id: str, client_id: str) -> None:
        with self._runtime.store.read() as txn:
            queries.need(txn, session_id)
        await self._catch_up(session_id.lower(), client_id, None)

    async def _catch_up(self, key: str, client_id: str, env: Mapping[str, str] | None) -> None:
        """What was said elsewhere goes into the journal ahead of what is said now."""

        def summary() -> Summary | None:
            with self._runtime.store.read() as txn:
                row = queries.find(txn, key)
            return row.summary if row else None

        with self._hub.watch(key) as watch:
            if (found := summary()) and found.handed_off:
                await self._do(key, PickUp(client_id), env)
                found = summary()
            while found and found.import_share is not None and not self._hub.ending:
                await watch.next_change(RECHECK_S)
                found = summary()

    async def activity(self, session_id: str) -> Activity:
        reply: Activity | Refusal = await ask(self._supervisor, session_id.lower(), AskActivity)
        if isinstance(reply, Refusal):
            raise from_refusal(reply)
        return reply


def _refused(refusal: Refusal) -> MutationResult[object]:
    if refusal.code in INVALID_REQUESTS:
        raise from_refusal(refusal)
    return MutationResult(False, refusal=refusal)


def _operation(
    method: str, params: MutationParams, as_sent: Mapping[str, Any], client_id: str
) -> Operation | Refusal:
    given = params.envelope
    fields = {name: value for name, value in as_sent.items() if name != "envelope"}
    fingerprint = envelope.fingerprint(
        method, given.session_id, fields, given.expected_runtime_fence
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
    return Operation(
        given.client_operation_id, client_id, fingerprint, given.expected_runtime_fence, key
    )


def _creation(
    params: protocol.CreateParams | protocol.ImportParams,
    operation: Operation,
    identity: Identity,
) -> Mutation:
    if isinstance(params, protocol.ImportParams):
        return ImportFile(operation, identity, params.provider_handle, params.path)
    return Create(operation, identity, creation.handle_of(params))


def _command(params: MutationParams, operation: Operation) -> Mutation:
    match params:
        case protocol.EnsureParams(_, location, provider, agent, account_home, _, handle):
            return Ensure(operation, provider, agent, location, account_home, handle)
        case protocol.SendParams(_, body, delivery):
            return Send(operation, body.blocks, queue=delivery is not None)
        case protocol.ApprovalParams(_, item_id, revision, option_id, reason):
            reason = (reason or "").strip() or None
            return Respond(operation, "approval", item_id, revision, option_id, reason)
        case protocol.AnswerParams(_, item_id, revision, option_id):
            return Respond(operation, "question", item_id, revision, option_id)
        case protocol.CodeReviewParams():
            return Send(operation, (TextBlock(CODE_REVIEW),), queue=True, code_review=True)
        case protocol.GoalParams(_, change):
            return ChangeGoal(operation, change)
        case protocol.ConfigureParams(_, patch):
            return Configure(operation, patch)
        case protocol.OverrideParams(_, item_id, revoke):
            return OverrideDenial(operation, item_id, revoke)
        case protocol.CancelParams(_, turn_id, subagents):
            return Cancel(operation, turn_id, subagents)
        case protocol.SetOptionParams(_, key, value):
            return SetOption(operation, key, value)
        case protocol.CommandParams(_, command):
            return ResetContext(operation, command)
    raise AssertionError(f"{type(params).__name__} has no command")
