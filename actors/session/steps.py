"""What a session adds to a stream's steps: its agent's reports, and facts for its rules."""

from __future__ import annotations

from collections.abc import Callable

import msgspec
from msgspec.structs import replace

from moorage.actors.codecs.link import STREAMED, Progress
from moorage.actors.runtime.requests import Reply
from moorage.actors.runtime.steps import Steps, Write
from moorage.actors.session import caps
from moorage.actors.tuning import Tuning
from moorage.events.decider.agent_commands.types import RunCommand
from moorage.events.decider.agent_process.types import Observed
from moorage.events.decider.approvals.types import Respond
from moorage.events.decider.caps.types import ReadCaps
from moorage.events.decider.context.types import ResetContext
from moorage.events.decider.delivery.types import Send
from moorage.events.decider.goals.types import ChangeGoal
from moorage.events.decider.guardian.types import OverrideDenial
from moorage.events.decider.injected_items.types import Inject
from moorage.events.decider.lifecycle.types import Create, Ensure, HostStarted
from moorage.events.decider.planning.types import SetPlanning
from moorage.events.decider.queue import waiting
from moorage.events.decider.queue.types import Rationing, RetryTask
from moorage.events.decider.schema import State
from moorage.events.decider.settings.types import Configure
from moorage.events.model import effects, ids, refusals
from moorage.events.model import observations as seen
from moorage.events.model.effects import TimerFired
from moorage.events.model.items import Approval, Message, Question, ToolCall
from moorage.events.model.operation import Once
from moorage.events.model.refusals import Refusal
from moorage.storage import log, queries, slots
from moorage.storage.log import Change, Loaded
from moorage.storage.store import Store
from moorage.storage.tables import Transaction
from moorage.storage.views import is_only_streaming

# Output that means nothing is stored only this often, so that its spool can be freed.
MAX_UNSTORED_BYTES = 256 * 1024


_MAY_NEED_THE_AGENT = (
    *(Send, Ensure, ResetContext, ChangeGoal, Configure, RunCommand, SetPlanning),
    *(OverrideDenial, TimerFired, effects.Ran),
)
_MAY_BRING_WORK = (Send, RunCommand, ChangeGoal, RetryTask, TimerFired)
_MAY_FREE_THE_AGENT = (seen.Ready, seen.TurnFinished, seen.ReloadObservation)


class SessionSteps(Steps[State]):
    def __init__(
        self,
        store: Store,
        key: str,
        capacity: int,
        commit: Write,
        committed: Callable[[Change], None],
        settings: Callable[[], Tuning] = Tuning,
    ) -> None:
        super().__init__(store, key, capacity, commit, committed)
        self._settings = settings
        self._stored_offset = 0

    def apply(self, given: object, now_ms: int) -> Reply:
        if read := caps.news(self._store, self._settings(), self.loaded.state, now_ms):
            super().apply(read, now_ms)
        if isinstance(given, ReadCaps):
            return None
        state = self.loaded.state
        is_back = isinstance(given, HostStarted) and state.process.phase == "none"
        if isinstance(given, _MAY_NEED_THE_AGENT) or (
            is_back and state.lifecycle.hold == "shutdown"
        ):
            self._refresh_defaults(now_ms)
        if isinstance(given, _MAY_BRING_WORK):
            self._refresh_rationing(now_ms)
        reply = super().apply(given, now_ms)
        is_missing = isinstance(reply, Refusal) and reply.code == refusals.NOT_FOUND
        return refusals.no_such_session(self._address) if is_missing else reply

    def _with_facts(self, txn: Transaction, command: Once) -> Once:
        if isinstance(command, Create):
            wanted = command.caps or caps.of_original(txn, command.identity)
            return replace(command, defaults=self._settings().host_defaults, caps=wanted)
        if isinstance(command, Respond) and self.loaded.state.exists:
            return self._with_earlier_answer(txn, command)
        if isinstance(command, Inject) and self.loaded.state.exists:
            return self._with_known_calls(txn, command)
        return command

    def _with_earlier_answer(self, txn: Transaction, command: Respond) -> Respond:
        row = queries.pages(txn, self._address).journal.find(command.item_id)
        body = row.item.body if row else None
        if isinstance(body, Approval | Question) and body.resolution.state != "pending":
            same_kind = isinstance(body, Approval) == (command.kind == "approval")
            return replace(command, settled=body.resolution if same_kind else None)
        return command

    def _with_known_calls(self, txn: Transaction, command: Inject) -> Inject:
        journal, known = queries.pages(txn, self._address).journal, {}
        for call_id in (item.call_id for item in command.items if not isinstance(item, Message)):
            row = journal.find(ids.recorded_call_id(call_id))
            if row and isinstance(row.item.body, ToolCall):
                known[call_id] = row.item.body.output is not None
        return replace(command, known=known)

    def report(self, fence: int, progress: Progress, now_ms: int) -> bool:
        """Whether the checkpoint was stored. It always is if it has frames to write."""
        agent, offset = self.loaded.state.process, progress.checkpoint.offset
        if fence != agent.fence or agent.phase == "none":
            return False
        if any(isinstance(each, _MAY_FREE_THE_AGENT) for each in progress.observations):
            self._refresh_defaults(now_ms)
        change = self._prepare_under_caps(fence, progress, now_ms)
        if not (
            change.commit or progress.frames or offset - self._stored_offset > MAX_UNSTORED_BYTES
        ):
            return False
        self._write(change)
        self._stored_offset = offset if self.loaded.live else 0
        return True

    def prepare_streamed(self, fence: int, progress: Progress, now_ms: int) -> Change | None:
        """What `report` would commit, if that only appends text, and so changes nothing owed."""
        if progress.frames or not all(isinstance(e, STREAMED) for e in progress.observations):
            return None
        change = self._prepare(fence, progress, now_ms)
        return change if change.commit and is_only_streaming(change.commit) else None

    def _prepare_under_caps(self, fence: int, progress: Progress, now_ms: int) -> Change:
        """In one commit, so that the end of a turn that reaches a cap cannot start the next."""
        change = self._prepare(fence, progress, now_ms)
        if change.commit is None or is_only_streaming(change.commit):
            return change
        usd = change.state.spending.cost.usd - self.loaded.state.spending.cost.usd
        if read := caps.news(self._store, self._settings(), change.state, now_ms, usd):
            progress = replace(progress, observations=(*progress.observations, read))
            return self._prepare(fence, progress, now_ms)
        return change

    def _prepare(self, fence: int, progress: Progress, now_ms: int) -> Change:
        observed = Observed(fence, progress.checkpoint.offset, progress.observations)
        live = msgspec.json.encode(progress.checkpoint)
        change = log.prepare(self.loaded, observed, now_ms, live)
        assert isinstance(change, Change), "observations are never refused"
        return change

    def adopt_streamed(self, change: Change, written: Loaded, offset: int) -> None:
        self.loaded, self._stored_offset = written, offset
        self._committed(change)

    def _refresh_defaults(self, now_ms: int) -> None:
        """Ahead of whatever may start an operation, so that the decider needs no look at them."""
        state = self.loaded.state
        if state.lifecycle.identity is None or state.identity.is_reviewer:
            return
        if (defaults := self._settings().host_defaults) != state.bindings.defaults:
            self.apply(defaults, now_ms)

    def _refresh_rationing(self, now_ms: int) -> None:
        """A task asks for a slot in any case, and a thread never does."""
        state = self.loaded.state
        if state.exists and state.queue.task is None and waiting.is_root(state):
            with self._store.read() as txn:
                is_on = self._settings().limits.is_set or slots.is_paused(txn)
            if is_on != state.queue.is_rationed:
                self.apply(Rationing(is_on), now_ms)
