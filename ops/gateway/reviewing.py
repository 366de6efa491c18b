"""The methods that ask the Guardian for a verdict, and run nothing."""

from __future__ import annotations

import asyncio
import secrets
import uuid
from collections.abc import Mapping

from msgspec.structs import replace

from moorage.actors.guardian import policy
from moorage.actors.runtime.shared import Runtime
from moorage.events.decider.guardian.types import AskReview, ReviewEnded
from moorage.events.decider.injected_items.types import Trial
from moorage.events.model import ids, refusals
from moorage.events.model.identity import Identity
from moorage.events.model.items import Approval, ToolCall
from moorage.events.model.refusals import Refusal
from moorage.events.model.reviews import Subject
from moorage.events.model.settings import Settings
from moorage.ops import protocol
from moorage.ops.config import Config
from moorage.ops.gateway import creation
from moorage.ops.gateway.framing import from_refusal, named
from moorage.ops.gateway.methods import injected_items
from moorage.ops.gateway.mutations import Mutations, in_thread
from moorage.ops.hub import Hub
from moorage.storage import log, queries

MAX_TRIALS_AT_ONCE = 8
# The session ends a review at its deadline. This is for one whose actor failed just then.
PATIENCE_PAST_DEADLINE_S = 30

NO_CALL = Refusal(
    refusals.NO_RECORDED_CALL,
    "The last item is not a recorded call with JSON arguments and no output.",
)


def _awaits_review(body: object) -> bool:
    is_recorded = isinstance(body, ToolCall) and body.recorded
    return is_recorded and isinstance(body, ToolCall) and not body.output and body.input is not None


class Reviewing:
    def __init__(self, runtime: Runtime, config: Config, hub: Hub, mutations: Mutations) -> None:
        self._runtime = runtime
        self._config = config
        self._hub = hub
        self._mutations = mutations
        self._room = asyncio.Semaphore(MAX_TRIALS_AT_ONCE)

    async def policy(self) -> protocol.Policy:
        launcher, folder = self._runtime.launcher, self._runtime.folder.path
        return protocol.Policy(
            await in_thread(lambda: policy.policy(launcher.settings().guardian, folder))
        )

    async def last_call(self, session_id: str, client_id: str) -> protocol.Assessed:
        with self._runtime.store.read() as txn:
            last = next(iter(queries.pages(txn, session_id).tail(1).items), None)
        if last is None or not (isinstance(last.body, ToolCall) and _awaits_review(last.body)):
            raise from_refusal(NO_CALL)
        subject = Subject(session_id, last.item_id)
        ended = await self._ended(session_id, AskReview(client_id, _new_id(), subject))
        if ended.review.assessment:
            return protocol.Assessed(last.body.call_id, ended.review.assessment)
        is_late = ended.review.status == "timedOut"
        raise named(
            refusals.REVIEW_TIMEOUT if is_late else refusals.REVIEW_FAILED, ended.cause or ""
        )

    async def trial(self, params: protocol.TrialParams, client_id: str) -> protocol.Tried:
        """In a hidden session of its own, so that no trial sees another."""
        own_id, env = str(uuid.uuid4()), params.launch_env
        items = injected_items.convert(params.items or (), self._mutations.redactor(env))
        if params.approval:
            subject = Subject(params.approval.session_id, params.approval.item_id)
            model = self._identity_of(subject)
        elif isinstance(last := items[-1], ToolCall) and _awaits_review(last):
            subject = Subject(own_id, ids.recorded_call_id(last.call_id))
            model = await self._made_up_identity(params, own_id)
        else:
            raise from_refusal(NO_CALL)
        settings = replace(model.settings, ephemeral=True)
        identity = replace(model, session_id=own_id, epoch=creation.new_epoch(), settings=settings)
        command = Trial(client_id, _new_id(), identity, subject, items)
        async with self._room:
            ended = await self._ended(own_id, command, env)
        review = replace(ended.review, reviewer_session_id=None)  # it is gone with the trial
        return protocol.Tried(review, ended.usage, ended.cause)

    def _identity_of(self, subject: Subject) -> Identity:
        with self._runtime.store.read() as txn:
            item = queries.pages(txn, subject.session_id).journal.item(subject.item_id)
            if item is None or not isinstance(item.body, Approval):
                raise named(refusals.INVALID, f"There is no approval {subject.item_id}.")
            identity = log.load(txn, subject.session_id.lower()).state.identity
        return replace(identity, source="client", parent_session_id=None, worktree=None, clone=None)

    async def _made_up_identity(self, params: protocol.TrialParams, own_id: str) -> Identity:
        envelope, guarded = (
            protocol.Envelope(own_id, "", None, ""),
            Settings("on-request", "auto_review"),
        )
        made = protocol.CreateParams(envelope, params.agent or "", params.worktree, None, guarded)
        made = replace(made, launch_env=params.launch_env)
        identity = await asyncio.to_thread(
            creation.identify, made, self._config, self._runtime, (), made_up=True
        )
        if isinstance(identity, Refusal):
            raise from_refusal(identity)
        return identity

    async def _ended(
        self,
        session_id: str,
        command: AskReview | Trial,
        env: Mapping[str, str] | None = None,
    ) -> ReviewEnded:
        patience_s = self._config.guardian.timeout_seconds + PATIENCE_PAST_DEADLINE_S
        with self._hub.watch(session_id.lower(), command.review_id) as watch:
            await self._mutations.command(session_id, command, env)
            while watch.reviewed is None:
                if self._hub.ending:
                    raise from_refusal(refusals.SHUTTING_DOWN)
                if not await watch.next_change(patience_s):
                    raise named(refusals.REVIEW_TIMEOUT, "The review did not end in time.")
            return watch.reviewed


def _new_id() -> str:
    return f"direct-{secrets.token_hex(8)}"
