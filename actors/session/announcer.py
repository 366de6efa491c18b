"""A session's lines in the host's log. They hold no message, command or output."""

from __future__ import annotations

import logging
from collections.abc import Iterator

from moorage.events.decider.agent_process.types import (
    AgentDelayed,
    AgentEnded,
    AgentLaunched,
    AgentUnproved,
)
from moorage.events.decider.approvals import rules as approvals
from moorage.events.decider.approvals.types import PromptRaised, PromptSettled
from moorage.events.decider.delivery.types import MessagesMoved, MessagesRejected
from moorage.events.decider.goals.types import GoalChanged
from moorage.events.decider.guardian.types import BreakerTripped, ReviewEnded
from moorage.events.decider.lifecycle.types import HostReturned
from moorage.events.decider.schema import Commit, Event, State, tag
from moorage.events.decider.settings.types import ReloadBegan, ReloadEnded, ReloadStepped
from moorage.events.decider.turns.types import TurnEnded, TurnStarted
from moorage.events.model.ids import short_id
from moorage.events.model.items import Approval
from moorage.events.projections import summary

logger = logging.getLogger(__name__)


class Announcer:
    def __init__(self) -> None:
        self._waited_behind: str | None = None

    def announce(self, commit: Commit, before: State, state: State) -> None:
        where = {"session_id": state.identity.session_id, "position": commit.position}
        for event in commit.events:
            for level, text in _lines(event, commit, before, state):
                logger.log(level, "%s", text, extra=where | {"event": tag(event)})
        turn = state.turns.open
        if turn and turn.item_id != self._waited_behind and state.outgoing("waiting"):
            self._waited_behind = turn.item_id
            logger.info("Input waits behind turn %r.", turn.id, extra=where)


def _lines(event: Event, commit: Commit, before: State, state: State) -> Iterator[tuple[int, str]]:
    match event:
        case AgentLaunched(fence):
            yield logging.INFO, f"Starting {state.identity.agent} at fence {fence}."
        case AgentEnded(error):
            yield (logging.WARNING, error) if error else (logging.INFO, "The agent has stopped.")
        case AgentDelayed(delay) if delay:
            level = logging.WARNING if delay.kind == "node" else logging.INFO
            what = f"its {delay.step or 'clone'}" if delay.kind == "clone" else delay.text
            yield level, f"Waiting for {what}."
        case AgentUnproved(cause):
            yield logging.ERROR, f"The agent may still be running: {cause}"
        case HostReturned(after):
            yield logging.INFO, f"Taking over the agent after a {after} of the host."
        case TurnStarted():
            yield logging.INFO, "A turn started."
        case TurnEnded(turn=turn):
            level = logging.INFO if turn.outcome in ("success", "cancellation") else logging.WARNING
            yield level, f"The turn ended: {turn.outcome or turn.state}."
        case MessagesRejected(ids) | MessagesMoved(ids, shown="unknown"):
            how = "rejected" if isinstance(event, MessagesRejected) else "unconfirmed"
            yield logging.WARNING, f"Messages {how}: {len(ids)}."
        case PromptRaised(item_id, body=body):
            kind = "Approval" if isinstance(body, Approval) else "Question"
            yield logging.INFO, f"{kind} {short_id(state.identity.epoch, item_id)} is asked."
        case ReviewEnded(review=review):
            level = logging.WARNING if review.status in ("failed", "timedOut") else logging.INFO
            name = review.id or "a recorded call"
            yield level, f"The review of {name} is {review.status}. Attempts: {review.attempts}."
        case GoalChanged(item_id, goal) if item_id:
            is_trouble = goal is not None and goal.reason is not None
            level = logging.WARNING if is_trouble else logging.INFO
            yield level, f"The goal is {goal.status if goal else 'cleared'}."
        case ReloadBegan():
            had_binding, status = before.bindings.bound is not None, summary.status(before).type
            reason = "control-environment-changed" if had_binding else "unverified-thread-binding"
            yield logging.INFO, f"reload_started: status {status}, reason {reason}."
        case ReloadStepped("operate"):
            yield logging.INFO, "ready: the conversation has its settings."
        case ReloadEnded(refusal) if refusal:
            yield (
                logging.WARNING,
                f"recovery_failed: {refusal.cause or refusal.code}. {refusal.message}",
            )
        case BreakerTripped():
            yield logging.WARNING, "The Guardian's circuit breaker stops the turn."
        case PromptSettled(item_id, resolution):
            name, by = short_id(state.identity.epoch, item_id), resolution.resolved_by
            yield logging.INFO, f"{name} is {resolution.state}{f' by {by}' if by else ''}."
            if (by, resolution.selected_option_id) == (approvals.HOST, "accept"):
                yield from ((logging.INFO, line) for line in _servers_asking(commit, item_id))


def _servers_asking(commit: Commit, item_id: str) -> Iterator[str]:
    for event in commit.events:
        if isinstance(event, PromptRaised) and event.item_id == item_id:
            server = (getattr(event.body, "detail", None) or "").partition(":")[0]
            yield f"Headless, so the request of MCP server {server[:100]!r} is accepted."
