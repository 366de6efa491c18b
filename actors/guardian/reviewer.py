"""The reviewer actor: it carries one session's reviews to reviewer sessions, and verdicts back.

It keeps nothing. Every step has an id from the log, so a new one can take up all that is owed.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from moorage.actors.codecs import faults
from moorage.actors.errors import LaunchError
from moorage.actors.guardian import evidence, policy
from moorage.actors.guardian.evidence import NoEvidenceError
from moorage.actors.machine.site import HeldUpError
from moorage.actors.runtime.actor import Actor, Ref
from moorage.actors.runtime.requests import Await, Do, Request, Router, is_passing
from moorage.actors.runtime.runners import RETRY_S, Runner
from moorage.actors.runtime.shared import Runtime
from moorage.events.decider.guardian import as_reviewer, briefing, verdicts
from moorage.events.decider.guardian.rules import OUTDATED
from moorage.events.decider.guardian.types import (
    Assess,
    Assessed,
    Briefed,
    Consult,
    Dismiss,
    Dismissed,
    DismissReviewer,
    FromReviewer,
    Prepare,
    ReviewerEffect,
)
from moorage.events.decider.schema import State
from moorage.events.model.items import TextBlock, TurnError
from moorage.events.model.refusals import Refusal
from moorage.events.model.reviews import Brief, Fault, Subject
from moorage.events.model.usage import Usage
from moorage.events.text.redaction import Redactor
from moorage.storage import log
from moorage.storage.errors import DamagedError
from moorage.storage.log import Loaded

_UNREVIEWABLE = (LaunchError, NoEvidenceError, DamagedError)


@dataclass(frozen=True)
class _Replied:
    effect: Assess | DismissReviewer
    reply: object


ReviewerMessage = tuple[ReviewerEffect, ...] | _Replied


class Reviewer(Actor[ReviewerMessage]):
    def __init__(
        self,
        runtime: Runtime,
        key: str,
        route: Router,
        report: Callable[[FromReviewer], object],
        on_failure: Callable[[BaseException], object],
    ) -> None:
        super().__init__()
        self._runtime = runtime
        self._key = key
        self.log_fields = {"session_id": key}
        self._route = route
        self._report = report
        self._on_failure = on_failure
        self._owed: tuple[ReviewerEffect, ...] = ()
        self._begun: set[str] = set()

    def handle(self, message: ReviewerMessage) -> None:
        if not isinstance(message, _Replied):
            self._owed = message
            self.on_wake()
        elif message.effect in self._owed:
            self._take(message.effect, message.reply)

    def on_wake(self) -> None:
        fresh = [effect for effect in self._owed if effect.id not in self._begun]
        self._begun = {effect.id for effect in self._owed}
        for effect in fresh:
            try:
                self._begin(effect)
            except HeldUpError:
                self._try_later(effect)

    def _begin(self, effect: ReviewerEffect) -> None:
        if isinstance(effect, Prepare):
            self._report(self._prepare(effect))
        elif isinstance(effect, DismissReviewer):
            self._ask(effect, Do(Dismiss(effect.attempt_id), None, Future()))
        else:
            try:
                self._consult(effect)
            except _UNREVIEWABLE as error:
                self._give_up(effect, Fault(str(error), passing=False))

    def _try_later(self, effect: ReviewerEffect) -> None:
        self._begun.discard(effect.id)
        self.wake_in(RETRY_S)

    def _ask(self, effect: Assess | DismissReviewer, request: Request) -> None:
        def on_reply(reply: Future[Any]) -> None:
            self.ref.tell(_Replied(effect, reply.result()))

        request.reply.add_done_callback(on_reply)
        to = effect if isinstance(effect, DismissReviewer) else effect.assignment
        self._route(to.reviewer_id.lower(), request)

    def _take(self, effect: Assess | DismissReviewer, reply: object) -> None:
        if is_passing(reply):
            self._try_later(effect)
        elif isinstance(effect, DismissReviewer):
            if effect.attempt_id is None:
                self._runtime.launcher.remember(effect.reviewer_id, None)
            self._report(Dismissed(effect.id))
        elif isinstance(reply, Refusal):
            self._give_up(effect, Fault(reply.message, passing=True, spoils=True))
        elif isinstance(reply, State):
            try:
                self._report(self._assessed(effect, reply))
            except HeldUpError:
                self._try_later(effect)
            except _UNREVIEWABLE as error:
                self._give_up(effect, Fault(str(error), passing=False))
        else:
            self._ask(
                effect, Await(lambda state: as_reviewer.has_ended(state, effect.id), Future())
            )

    def _give_up(self, effect: Assess, fault: Fault) -> None:
        self._report(Assessed(effect.id, effect.assignment.brief.basis, fault=fault))

    def _state(self, session_id: str) -> State:
        with self._runtime.store.read() as txn:
            return log.load(txn, session_id.lower()).state

    def _reviewed(self, subject: Subject | None) -> State:
        state = self._state(subject.session_id if subject else self._key)
        if state.lifecycle.identity is None:
            raise NoEvidenceError("The session has been deleted.")
        return state

    def _setup(self, reviewed: State) -> policy.ReviewSetup:
        return policy.read(self._runtime.site, self._runtime.machine(reviewed.identity), reviewed)

    def _prepare(self, effect: Prepare) -> Briefed:
        try:
            setup = self._setup(self._reviewed(effect.subject))
            with self._runtime.store.read() as txn:
                state = log.load(txn, self._key).state
                if state.lifecycle.identity is None:
                    raise NoEvidenceError("The session has been deleted.")
                seen = evidence.seen_now(txn, state, effect.subject)
                if effect.subject:
                    evidence.subject_action(txn, effect.subject, state.identity)  # to fail at once
        except _UNREVIEWABLE as error:
            return Briefed(effect.id, cause=str(error))
        standing = state.guardian.standing
        worn = standing.id if standing and self._is_worn(standing.id) else None
        return Briefed(effect.id, Brief(setup.basis, setup.agent, seen, setup.model, worn))

    def _is_worn(self, reviewer_id: str) -> bool:
        try:
            return as_reviewer.is_worn(self._state(reviewer_id))
        except DamagedError:
            return True

    def _consult(self, effect: Assess) -> None:
        assignment, reviewer = effect.assignment, self._state(effect.assignment.reviewer_id)
        parent, reviewed = self._reviewed(None), self._reviewed(effect.subject)
        setup, launcher, env = self._setup(reviewed), self._runtime.launcher, self._env(parent)
        if reviewer.duty and reviewer.duty.attempt_id == effect.id:
            launcher.remember(assignment.reviewer_id, env)
            self._take(effect, None)
            return
        if setup.basis != assignment.brief.basis:
            self._give_up(effect, OUTDATED)
            return
        blocks = self._blocks(effect, reviewed, setup)
        consult = Consult(effect.id, blocks, assignment.after, None, setup.model, effect.held)
        if reviewer.lifecycle.identity is None:
            own_id, machine = assignment.reviewer_id, self._runtime.machine(parent.identity)
            identity = machine.do(policy.reviewer_identity, parent.identity, own_id, setup, env)
            consult = replace(consult, identity=identity)
        self._ask(effect, Do(consult, env, Future()))

    def _env(self, parent: State) -> Mapping[str, str] | None:
        return self._runtime.launcher.launch_env(parent.identity, parent.process.running)

    def _blocks(
        self, effect: Assess, reviewed: State, setup: policy.ReviewSetup
    ) -> tuple[TextBlock, ...]:
        store, assignment, identity = self._runtime.store, effect.assignment, reviewed.identity
        with store.read() as txn:
            if effect.subject:
                action = evidence.subject_action(txn, effect.subject, identity)
            else:
                assert effect.held is not None, "an action that is not at hand is never assigned"
                action = evidence.held_action(txn, identity.session_id, effect.held)
        items = evidence.items(store, identity.session_id, assignment.since, assignment.brief.seen)
        items = evidence.as_they_were(store, effect.subject, items) if effect.subject else items
        is_first = assignment.after is None
        parts = [briefing.opening(identity, setup.instructions)] * is_first
        parts.append(
            briefing.history(briefing.transcript(items, assignment.since), is_first=is_first)
        )
        return TextBlock("\n\n".join(parts)), TextBlock(briefing.request(action))

    def _assessed(self, effect: Assess, reviewer: State) -> Assessed:
        own = reviewer.duty if reviewer.duty and reviewer.duty.attempt_id == effect.id else None
        reviewed = self._reviewed(effect.subject)
        turn, basis = own.turn if own else None, self._setup(reviewed).basis
        ended = Assessed(effect.id, basis, usage=(turn and turn.usage) or Usage())
        if (point := as_reviewer.point(reviewer)) is None or own is None:
            return replace(ended, fault=_fault(reviewer, effect))
        with self._runtime.store.read() as txn:
            replies = evidence.replies(txn, reviewer.identity.session_id)
        try:
            verdict = verdicts.read(replies)
        except verdicts.VerdictError as error:
            return replace(ended, fault=Fault(str(error), passing=True))
        both = (reviewer.identity, reviewed.identity)
        machine = self._runtime.machine(reviewer.identity)
        secrets = (each for one in both for each in machine.do(policy.secrets_of, one))
        rationale = Redactor([self._runtime.token, *secrets]).text(verdict.rationale)
        return replace(ended, assessment=replace(verdict, rationale=rationale), point=point)

    def on_exit(self, failure: BaseException | None) -> None:
        if failure:
            self._on_failure(failure)


def _fault(reviewer: State, effect: Assess) -> Fault:
    own = reviewer.duty
    if own and own.turn and own.turn.error:
        return faults.of(own.turn.error)
    if own is None or own.turn or not own.cause:
        return Fault("The reviewer was stopped.", passing=True)
    if own.unfit:
        # The conversation that it was to go on from may be gone, which a fresh one gets over.
        return Fault(own.cause, passing=effect.assignment.after is not None, spoils=True)
    return Fault(own.cause, True) if own.worn else faults.of(TurnError(own.cause))


class ReviewRunner(Runner[ReviewerEffect]):
    """One reviewer actor serves all of them."""

    _reviewer: Ref[ReviewerMessage] | None = None

    def keep(self, loaded: Loaded, owed: Sequence[ReviewerEffect]) -> None:
        scene, is_same = self.scene, list(self.owed.values()) == list(owed)
        self.owed = {effect.id: effect for effect in owed}
        if not owed:
            self.leave()
        elif not is_same:
            self._reviewer = self._reviewer or (
                Reviewer(
                    scene.runtime, scene.address, scene.route, scene.report, scene.fail
                ).launch()
            )
            self._reviewer.tell(tuple(owed))

    def leave(self) -> None:
        if self._reviewer:
            self._reviewer.stop()
            self._reviewer = None
