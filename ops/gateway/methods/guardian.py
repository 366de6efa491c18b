"""Asking the Guardian for a verdict, which runs nothing, and overriding one."""

from __future__ import annotations

import asyncio
import os
import secrets
import uuid
from collections.abc import Mapping

from msgspec.structs import replace

from moorage.actors.guardian import policy
from moorage.events.decider.guardian.types import AskReview, OverrideDenial, ReviewEnded
from moorage.events.decider.injected_items.types import Trial
from moorage.events.model import ids, refusals
from moorage.events.model.base import Nothing
from moorage.events.model.identity import Identity
from moorage.events.model.items import Approval, ToolCall
from moorage.events.model.operation import Operation
from moorage.events.model.refusals import Refusal
from moorage.events.model.reviews import Subject
from moorage.events.model.settings import Settings
from moorage.events.text.redaction import Redactor, secrets_in
from moorage.ops import protocol
from moorage.ops.gateway import creation
from moorage.ops.gateway.commands import carry_out
from moorage.ops.gateway.framing import from_refusal, named
from moorage.ops.gateway.handler import Call, Handler
from moorage.ops.gateway.methods import injected_items
from moorage.ops.gateway.mutations import mutation
from moorage.ops.gateway.offloading import in_thread
from moorage.ops.gateway.reads import read
from moorage.storage import log, queries
from moorage.storage.tables import Transaction

# The session ends a review at its deadline. This is for one whose actor failed just then.
PATIENCE_PAST_DEADLINE_S = 30

NO_CALL = Refusal(
    refusals.NO_RECORDED_CALL,
    "The last item is not a recorded call with JSON arguments and no output.",
)


def override(operation: Operation, params: protocol.OverrideParams) -> OverrideDenial:
    return OverrideDenial(operation, params.item_id, params.revoke)


def guarded(txn: Transaction, params: protocol.GuardedParams) -> protocol.Approvals:
    return protocol.Approvals(tuple(queries.guarded(txn, params.id)))


async def current_policy(call: Call, params: Nothing) -> protocol.Policy:
    launcher, folder = call.runtime.launcher, call.runtime.folder.path
    return protocol.Policy(
        await in_thread(lambda: policy.policy(launcher.settings().guardian, folder))
    )


async def last_call(call: Call, params: protocol.SessionParams) -> protocol.Assessed:
    session_id, client_id = params.session_id, call.client_id
    with call.runtime.store.read() as txn:
        last = next(iter(queries.pages(txn, session_id).tail(1).items), None)
    if last is None or not (isinstance(last.body, ToolCall) and _awaits_review(last.body)):
        raise from_refusal(NO_CALL)
    subject = Subject(session_id, last.item_id)
    ended = await _ended(call, session_id, AskReview(client_id, _new_id(), subject))
    if ended.review.assessment:
        return protocol.Assessed(last.body.call_id, ended.review.assessment)
    is_late = ended.review.status == "timedOut"
    raise named(refusals.REVIEW_TIMEOUT if is_late else refusals.REVIEW_FAILED, ended.cause or "")


async def trial(call: Call, params: protocol.TrialParams) -> protocol.Tried:
    """In a hidden session of its own, so that no trial sees another."""
    own_id, env = str(uuid.uuid4()), params.launch_env
    redactor = Redactor([call.runtime.token, *secrets_in(os.environ), *secrets_in(env or {})])
    items = injected_items.convert(params.items or (), redactor)
    if params.approval:
        subject = Subject(params.approval.session_id, params.approval.item_id)
        model = _identity_of(call, subject)
    elif isinstance(last := items[-1], ToolCall) and _awaits_review(last):
        subject = Subject(own_id, ids.recorded_call_id(last.call_id))
        model = await _made_up_identity(call, params, own_id)
    else:
        raise from_refusal(NO_CALL)
    settings = replace(model.settings, ephemeral=True)
    identity = replace(model, session_id=own_id, epoch=creation.new_epoch(), settings=settings)
    command = Trial(call.client_id, _new_id(), identity, subject, items)
    async with call.services.room_for_trials:
        ended = await _ended(call, own_id, command, env)
    review = replace(ended.review, reviewer_session_id=None)  # it is gone with the trial
    return protocol.Tried(review, ended.usage, ended.cause)


def _identity_of(call: Call, subject: Subject) -> Identity:
    with call.runtime.store.read() as txn:
        item = queries.pages(txn, subject.session_id).journal.item(subject.item_id)
        if item is None or not isinstance(item.body, Approval):
            raise named(refusals.INVALID, f"There is no approval {subject.item_id}.")
        identity = log.load(txn, subject.session_id.lower()).state.identity
    return replace(identity, source="client", parent_session_id=None, worktree=None, clone=None)


async def _made_up_identity(call: Call, params: protocol.TrialParams, own_id: str) -> Identity:
    envelope, guarded = (
        protocol.Envelope(own_id, "", None, ""),
        Settings("on-request", "auto_review"),
    )
    made = protocol.CreateParams(envelope, params.agent or "", params.worktree, None, guarded)
    made = replace(made, launch_env=params.launch_env)
    identity = await asyncio.to_thread(
        creation.identify, made, call.services.config, call.runtime, (), made_up=True
    )
    if isinstance(identity, Refusal):
        raise from_refusal(identity)
    return identity


async def _ended(
    call: Call,
    session_id: str,
    command: AskReview | Trial,
    env: Mapping[str, str] | None = None,
) -> ReviewEnded:
    patience_s = call.services.config.guardian.timeout_seconds + PATIENCE_PAST_DEADLINE_S
    with call.services.hub.watch(session_id.lower(), command.review_id) as watch:
        await carry_out(call, session_id, command, env)
        while watch.reviewed is None:
            if call.services.hub.ending:
                raise from_refusal(refusals.SHUTTING_DOWN)
            if not await watch.next_change(patience_s):
                raise named(refusals.REVIEW_TIMEOUT, "The review did not end in time.")
        return watch.reviewed


def _awaits_review(body: object) -> bool:
    is_recorded = isinstance(body, ToolCall) and body.recorded
    return is_recorded and isinstance(body, ToolCall) and not body.output and body.input is not None


def _new_id() -> str:
    return f"direct-{secrets.token_hex(8)}"


HANDLERS = (
    Handler(protocol.OVERRIDE, "approve", mutation(override)),
    Handler(protocol.GUARDED, "read", read(guarded)),
    Handler(protocol.POLICY, "read", current_policy),
    Handler(protocol.GUARDIAN_REVIEW, "run", last_call),
    Handler(protocol.TRIAL, "run", trial),
)
