"""What `/metrics` serves. The names are public. No label holds a session's id or a user's text."""

from __future__ import annotations

import platform
import shutil
import threading
import time
from collections import Counter as Tally
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from itertools import product
from typing import get_args

import prometheus_client as prometheus
from prometheus_client.core import GaugeMetricFamily, Metric

from moorage.actors.runtime.actor import deepest_mailboxes
from moorage.actors.runtime.monitor import Monitor
from moorage.actors.runtime.shared import wall_clock_ms
from moorage.events.decider.agent_process.types import AgentEnded, AgentLaunched, ProcessEvent
from moorage.events.decider.approval_rules.types import RuleApplied
from moorage.events.decider.approvals.types import PromptRaised
from moorage.events.decider.context.types import UsageCounted
from moorage.events.decider.delivery.types import (
    LAPSED,
    MessageQueued,
    MessagesAccepted,
    MessagesMoved,
    MessagesRejected,
)
from moorage.events.decider.goals.types import CheckEnded, GoalChanged, GoalEvent
from moorage.events.decider.guardian.types import (
    BreakerTripped,
    DenialOverridden,
    ReviewEnded,
    ReviewEvent,
    ReviewPaused,
)
from moorage.events.decider.output.types import (
    MessageWritten,
    NoteWritten,
    TextAppended,
    ToolWritten,
)
from moorage.events.decider.schema import Commit, Event
from moorage.events.decider.settings.types import ReloadEnded, SettingsEvent
from moorage.events.decider.tool_calls.types import CallAnswered, CallEvent, CallOpened
from moorage.events.decider.turns.types import TurnEnded, TurnStarted
from moorage.events.keys.levels import KeyLevel
from moorage.events.model.items import BLOCKED_CONNECTION, BLOCKED_WRITE, Approval, Status
from moorage.events.task_tools import tools
from moorage.storage import queries, schema
from moorage.storage.errors import DamagedError
from moorage.storage.log import Change
from moorage.storage.store import DATA_FILE, Store
from moorage.storage.views import is_only_streaming

TURN_BUCKETS_S = (1, 2.5, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 3 * 3600, 12 * 3600)
FIRST_OUTPUT_BUCKETS_S = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300)
COMMIT_BUCKETS_S = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)
BATCH_BUCKETS = (1, 2, 4, 8, 16, 32, 64, 256, 1024)
OUTCOMES = ("success", "failure", "cancellation", "unverifiable")
TOKEN_KINDS = ("input", "cached_input", "output", "reasoning")
BLOCKS = {BLOCKED_WRITE: "write", BLOCKED_CONNECTION: "connection"}
RESULTS = ("ok", "failed")
EXIT_REASONS = ("stopped", "died", "lost")
SUBMISSION_STATES = ("pending", "accepted", "rejected", "unknown")
REVIEW_BUCKETS_S = (0.5, 1, 2.5, 5, 10, 20, 45, 90, 180, 600)
REVIEW_ENDS = {each: each for each in ("approved", "denied", "failed", "aborted")}
REVIEW_ENDS["timedOut"] = "timed_out"
GOAL_STATUSES = {each: each for each in ("active", "paused", "blocked", "complete")}
GOAL_STATUSES |= {"usageLimited": "usage_limited", "budgetLimited": "budget_limited"}
STATUSES = {
    "notLoaded": "not_loaded",
    "idle": "idle",
    "active": "active",
    "systemError": "system_error",
}
ACTORS = {
    "Supervisor": "supervisor",
    "Writer": "writer",
    "SessionActor": "session",
    "Provider": "provider",
    "Reviewer": "reviewer",
    "Toolbox": "toolbox",
}
_OUTPUT = (TextAppended, MessageWritten, ToolWritten, PromptRaised)


class Metrics(Monitor):
    """Counters start at 0 with each host, so that `increase` sees the first of each event."""

    def __init__(self, store: Store, agents: Iterable[str], stall_seconds: float) -> None:
        prometheus.disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = prometheus.CollectorRegistry()
        self.is_ready: Callable[[], bool] = lambda: False
        self._store = store
        self._stall_seconds = stall_seconds
        self._statuses = _Statuses(store)
        self._silent_since: dict[str, float] = {}
        self._silent_turns: set[str] = set()
        self._define()
        for agent in agents:
            self._start_series(agent)
        for state in SUBMISSION_STATES:
            self._submissions.labels(state)
        for status in REVIEW_ENDS.values():
            self._reviews.labels(status)
        for kind in BLOCKS.values():
            self._blocks.labels(kind)
        for decision in ("allow", "deny", "ask"):
            self._rulings.labels(decision)
        for status in GOAL_STATUSES.values():
            self._goal_changes.labels(status)
        for counter, result in product(
            (self._checks, self._recoveries, self.notifications), RESULTS
        ):
            counter.labels(result)
        build = {"version": version("moorage"), "python": platform.python_version()}
        prometheus.Info("moorage_build", "The running release.", registry=self.registry).info(build)
        prometheus.ProcessCollector(registry=self.registry)
        self.registry.register(self)

    def _counter(self, name: str, meaning: str, *labels: str) -> prometheus.Counter:
        return prometheus.Counter(f"moorage_{name}", meaning, labels, registry=self.registry)

    def _histogram(
        self, name: str, meaning: str, buckets: tuple[float, ...], *labels: str
    ) -> prometheus.Histogram:
        name = f"moorage_{name}"
        return prometheus.Histogram(name, meaning, labels, registry=self.registry, buckets=buckets)

    def _define(self) -> None:
        counter, histogram = self._counter, self._histogram
        self._turns = counter("turns", "Turns that ended.", "agent", "outcome")
        self._turn_seconds = histogram(
            "turn_duration_seconds", "From a turn's start to its end.", TURN_BUCKETS_S, "agent"
        )
        self._first_output_seconds = histogram(
            "turn_first_output_seconds",
            "From a turn's start to its first text or tool call.",
            FIRST_OUTPUT_BUCKETS_S,
            "agent",
        )
        self._tokens = counter("tokens", "Tokens used. The kinds do not overlap.", "agent", "kind")
        self._submissions = counter("submissions", "Messages that entered a state.", "state")
        self._starts = counter("agent_starts", "Agent processes launched.", "agent")
        self._exits = counter("agent_exits", "Agent processes that ended.", "agent", "reason")
        self._reattachments = counter("agent_reattachments", "Living agents taken over.", "agent")
        self._restarts = counter("actor_restarts", "Sessions restarted after a fault in the host.")
        self._rulings = counter("rule_decisions", "Approvals that a rule decided.", "decision")
        self._reviews = counter("guardian_reviews", "Reviews of approvals that ended.", "status")
        self._review_seconds = histogram(
            "guardian_review_duration_seconds", "From an approval to its verdict.", REVIEW_BUCKETS_S
        )
        self._review_retries = counter("guardian_retries", "Attempts that were made again.")
        self._review_tokens = counter("guardian_tokens", "Tokens that reviewers used.")
        self._trips = counter("guardian_breaker_trips", "Turns stopped for too many denials.")
        self._overrides = counter("guardian_overrides", "Denials that a person overrode.")
        self._goal_changes = counter("goal_changes", "Goals that entered a status.", "status")
        self._continuations = counter("goal_continuations", "Turns that a goal asked for.")
        self._checks = counter("goal_checks", "Checks of a claim of completion.", "result")
        self._blocks = counter("sandbox_blocks", "Notes on what a sandbox blocked.", "kind")
        self._recoveries = counter("recoveries", "Reloads of a conversation's settings.", "result")
        self.notifications = counter("notifications", "Tries to send a notification.", "result")
        self._calls = counter(
            "host_tool_calls", "Agents' calls of the host's tools.", "tool", "result"
        )
        self._commit_seconds = histogram(
            "commit_duration_seconds", "One transaction, with its sync.", COMMIT_BUCKETS_S
        )
        self._batch = histogram("commit_batch_size", "Commits in one transaction.", BATCH_BUCKETS)
        self._commit_failures = counter("commit_failures", "Transactions that failed.")
        self.rpc_calls = counter("rpc_calls", "Calls received.", "method")
        self.rpc_refusals = counter("rpc_refusals", "Calls refused or failed.", "code")
        self.calls_by_level = counter("rpc_calls_by_level", "Calls, by who made them.", "level")
        self.lagged = counter("subscribers_lagged", "Subscriptions ended for being too slow.")

    def count_keys(self, levels: Callable[[], list[KeyLevel]]) -> None:
        """By level and not by name, which is a user's text."""
        gauge = prometheus.Gauge("moorage_keys", "Named keys.", ["level"], registry=self.registry)
        for level in get_args(KeyLevel):
            gauge.labels(level).set_function(partial(lambda own: levels().count(own), level))

    def _start_series(self, agent: str) -> None:
        for metric, values in (
            (self._turns, OUTCOMES),
            (self._tokens, TOKEN_KINDS),
            (self._exits, EXIT_REASONS),
        ):
            for value in values:
                metric.labels(agent, value)
        for plain in (
            self._starts,
            self._reattachments,
            self._turn_seconds,
            self._first_output_seconds,
        ):
            plain.labels(agent)

    def transaction_done(self, commits: int, seconds: float) -> None:
        self._commit_seconds.observe(seconds)
        self._batch.observe(commits)

    def transaction_failed(self) -> None:
        self._commit_failures.inc()

    def actor_restarted(self) -> None:
        self._restarts.inc()

    def agent_reattached(self, agent: str) -> None:
        self._reattachments.labels(agent).inc()

    def may_stall(self, key: str, silent_since: float | None) -> None:
        if silent_since is None:
            self._silent_since.pop(key, None)
        else:
            self._silent_since[key] = silent_since

    def committed(self, key: str, change: Change) -> None:
        commit, agent = change.commit, change.state.identity.agent
        assert commit is not None
        if change.before.state.duty or change.state.duty:
            self._count_reviewer(key, commit, agent)
            return
        if not is_only_streaming(commit):
            self._statuses.note_change(key)
        turn = change.before.state.turns.open
        started_at = turn.lifecycle.started_at if turn else None
        for event in commit.events:
            if isinstance(event, _OUTPUT):
                if key in self._silent_turns and started_at is not None:
                    self._silent_turns.discard(key)
                    waited_s = max(0, commit.at - started_at) / 1000
                    self._first_output_seconds.labels(agent).observe(waited_s)
            elif isinstance(event, TurnStarted):
                self._silent_turns.add(key)
                started_at = commit.at
            elif isinstance(event, ReviewEvent):
                self._count_review(event, change)
            elif isinstance(event, GoalEvent | SettingsEvent | CallEvent):
                self._count_goal_reload_or_call(event, change)
            else:
                self._count(key, event, agent)

    def _count_reviewer(self, key: str, commit: Commit, agent: str) -> None:
        """Its turns and messages are the Guardian's affair, and would set off other alerts."""
        for event in commit.events:
            if isinstance(event, UsageCounted):
                self._review_tokens.inc(event.added.total_tokens)
            if isinstance(event, UsageCounted | ProcessEvent):
                self._count(key, event, agent)

    def _count_review(self, event: ReviewEvent, change: Change) -> None:
        assert change.commit is not None
        match event:
            case ReviewEnded(review_id, review, direct=False):
                self._reviews.labels(REVIEW_ENDS[review.status]).inc()
                if review.assessment and (own := change.before.state.guardian.find(review_id)):
                    self._review_seconds.observe(max(0, change.commit.at - own.opened_at) / 1000)
            case ReviewPaused():
                self._review_retries.inc()
            case BreakerTripped():
                self._trips.inc()
            case DenialOverridden(review=review) if review.overridden_by:
                self._overrides.inc()

    def _count_goal_reload_or_call(self, event: Event, change: Change) -> None:
        assert change.commit is not None
        before = change.before.state
        match event:
            case GoalChanged(goal=goal, by=by) if goal and by != "recovery":
                if not before.goals.goal or before.goals.goal.status != goal.status:
                    self._goal_changes.labels(GOAL_STATUSES[goal.status]).inc()
            case CheckEnded(exit_code):
                self._checks.labels(RESULTS[exit_code != 0]).inc()
            case ReloadEnded(refusal):
                self._recoveries.labels(RESULTS[refusal is not None]).inc()
            case CallAnswered(key, failed=failed):
                opened = (e for e in change.commit.events if isinstance(e, CallOpened))
                tool = next((e.tool for e in opened if e.key == key), None)
                tool = tool or next(call.tool for call in before.calls.open if call.key == key)
                known = tool in tools.offered(change.state.identity)
                self._calls.labels(tool if known else "other", RESULTS[failed]).inc()

    def _count(self, key: str, event: Event, agent: str) -> None:
        match event:
            case NoteWritten(body=Status(presentation=kind)) if kind in BLOCKS:
                self._blocks.labels(BLOCKS[kind]).inc()
            case TurnEnded(turn=turn):
                self._silent_turns.discard(key)
                self._turns.labels(agent, turn.outcome or "unverifiable").inc()
                if turn.completed_at and turn.started_at:
                    took_s = max(0, turn.completed_at - turn.started_at) / 1000
                    self._turn_seconds.labels(agent).observe(took_s)
            case UsageCounted(added):
                cached, reasoning = added.cached_input_tokens, added.reasoning_tokens
                counts = (
                    added.input_tokens - cached,
                    cached,
                    added.output_tokens - reasoning,
                    reasoning,
                )
                for kind, count in zip(TOKEN_KINDS, counts, strict=True):
                    self._tokens.labels(agent, kind).inc(max(0, count))
            case MessageQueued(origin=origin):
                self._continuations.inc(origin == "goal")
                self._submissions.labels("pending").inc()
            case MessagesAccepted(ids):
                self._submissions.labels("accepted").inc(len(ids))
            case MessagesRejected(ids, reason) if reason != LAPSED:
                self._submissions.labels("rejected").inc(len(ids))
            case MessagesMoved(ids, shown=shown) if shown:
                self._submissions.labels(shown).inc(len(ids))
            case RuleApplied(ruling=ruling):
                self._rulings.labels(ruling.decision).inc()
            case AgentLaunched():
                self._starts.labels(agent).inc()
            case AgentEnded(error, seen):
                self._exits.labels(
                    agent, "lost" if not seen else "died" if error else "stopped"
                ).inc()

    def collect(self) -> Iterator[Metric]:
        """The gauges, read at each scrape."""
        yield _gauge("ready", "1 while /readyz answers 200.", self.is_ready())
        statuses, goals, undelivered = self._statuses.count()
        by_goal = {label: goals[status] for status, label in GOAL_STATUSES.items()}
        yield _gauges("goals", "Goals of sessions that are not archived.", "status", by_goal)
        by_status = {status: statuses[status] for status in (*STATUSES.values(), "archived")}
        yield _gauges("sessions", "Stored sessions.", "status", by_status)
        yield _gauge("submissions_undelivered", "Messages that wait for their agent.", undelivered)
        with suppress(DamagedError):  # the other figures are needed all the more
            yield from self._waiting()
        stalled = len(self.stalled())
        yield _gauge(
            "turns_stalled", "Turns silent for stall_seconds, with no command at work.", stalled
        )
        depths = deepest_mailboxes()
        by_actor = {label: depths.get(name, 0) for name, label in ACTORS.items()}
        yield _gauges("actor_mailbox_depth", "The longest queue of each kind.", "actor", by_actor)
        path = self._store.path
        yield _gauge("store_size_bytes", "The store's file.", (path / DATA_FILE).stat().st_size)
        yield _gauge("store_free_bytes", "Room on the store's disk.", shutil.disk_usage(path).free)

    def stalled(self) -> set[str]:
        longest_ago = time.monotonic() - self._stall_seconds
        return {key for key, since in list(self._silent_since.items()) if since < longest_ago}

    def _waiting(self) -> Iterator[Metric]:
        with self._store.read() as txn:
            waiting = queries.waiting(txn)
        approvals = sum(isinstance(each.body, Approval) for each in waiting)
        by_kind = {"approval": approvals, "question": len(waiting) - approvals}
        yield _gauges("approvals_waiting", "Requests that wait for a person.", "kind", by_kind)
        age_s = max(0, wall_clock_ms() - waiting[0].observed_at) / 1000 if waiting else 0
        yield _gauge("approval_oldest_age_seconds", "How long the oldest has waited, or 0.", age_s)


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"moorage_{name}", meaning, value=float(value))


def _gauges(name: str, meaning: str, label: str, values: dict[str, int]) -> Metric:
    family = GaugeMetricFamily(f"moorage_{name}", meaning, labels=[label])
    for labelled, value in values.items():
        family.add_metric([labelled], value)
    return family


class _Statuses:
    """Every session's status. Only the first scrape reads them all; later ones, what changed."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._sessions: dict[str, tuple[str, str, int]] = {}
        self._changed: set[str] | None = None
        self._counting = threading.Lock()

    def note_change(self, key: str) -> None:
        if self._changed is not None:
            self._changed.add(key)

    def count(self) -> tuple[Tally[str], Tally[str], int]:
        with self._counting:
            if self._changed is None:
                self._changed = set()
                with self._store.read() as txn:
                    self._changed.update(
                        key.decode(errors="replace") for key, _ in txn.raw(schema.SESSIONS)
                    )
            for _ in range(len(self._changed)):
                self._read(self._changed.pop())
            known = self._sessions.values()
            statuses = Tally(status for status, _, _ in known)
            goals = Tally(goal for _, goal, _ in known)
            return statuses, goals, sum(pending for _, _, pending in known)

    def _read(self, key: str) -> None:
        self._sessions.pop(key, None)
        with suppress(DamagedError), self._store.read() as txn:
            if (row := queries.find(txn, key)) and row.summary.session.source != "guardian":
                session = row.summary.session
                status = "archived" if session.archived else STATUSES[session.status.type]
                goal = session.goal.status if session.goal and not session.archived else ""
                is_queued = session.task is not None and session.task.waiting_since is not None
                self._sessions[key] = (status, goal, 0 if is_queued else session.pending_input)
