"""How turns are shown."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.events.decider.agent_process.show import ends_agent
from moorage.events.decider.agent_process.types import AgentEnded, AgentStopRequested
from moorage.events.decider.approvals.types import PromptSettled
from moorage.events.decider.context.types import CommandBegan, CommandQueued
from moorage.events.decider.delivery.types import AttemptBegan, MessagesAccepted
from moorage.events.decider.guardian.types import Assessed, BreakerTripped
from moorage.events.decider.schema import Commit, Event
from moorage.events.decider.settings.types import ReloadBegan
from moorage.events.decider.turns.types import (
    InterruptRequested,
    TurnEnded,
    TurnEvent,
    TurnIdentified,
    TurnStarted,
)
from moorage.events.model.edits import Edit, Put, Revise
from moorage.events.model.show import Cause, Show, Story, Told, latest
from moorage.events.text.money import used_in
from moorage.events.text.wording import took, turn_status


def words(event: TurnEvent, story: Story) -> Told:
    story.turns += isinstance(event, TurnStarted)
    name = f"turn {story.turns}" if story.counts_turns else "the turn"
    match event:
        case TurnStarted():
            return Told("agent", "turn", f"starts {name}")
        case TurnEnded(turn=turn) if turn.completed_at is None:
            return Told("host", "turn", f"finds {name} lost, with its end unknown", True)
        case TurnEnded(turn=turn):
            lasted = took((turn.completed_at or 0) - (turn.started_at or 0))
            how = {"success": "completes", "failure": "fails"}.get(turn.outcome or "", "stops")
            more = f": {turn.error.message}" if turn.error else ""
            tokens = "".join(f", {each}" for each in used_in(turn))
            return Told("agent", "turn", f"{how} {name} after {lasted}{tokens}{more}", bool(more))
        case InterruptRequested(enforced):
            return Told(
                story.by if enforced and story.by == "person" else "host",
                "turn",
                f"interrupts {name}",
            )
    return Told("agent", "turn", None)


def cause(event: TurnEvent, commit: Commit) -> Cause | None:
    match event:
        case TurnStarted(turn=turn) if turn.user_item_id:
            return step_of(turn.user_item_id.removeprefix("host:"), AttemptBegan)
        case TurnStarted():
            return latest(AttemptBegan, CommandBegan, since=TurnEnded)
        case InterruptRequested() if isinstance(commit.input, Assessed):
            return latest(BreakerTripped)
        case InterruptRequested(enforced):
            return None if enforced else latest(CommandQueued, ReloadBegan)
        case TurnEnded() if ends_agent(commit):
            return latest(AgentEnded)
        case TurnEnded(turn=turn) if turn.outcome == "cancellation":
            return _stopped_it
    return open_turn()


def _stopped_it(event: Event) -> bool | None:
    if isinstance(event, PromptSettled):
        return event.resolution.selected_option_id == "cancel"
    stops = (InterruptRequested, AgentStopRequested)
    return latest(*stops, since=TurnStarted)(event)


def open_turn() -> Cause:
    return latest(TurnStarted, since=TurnEnded)


def step_of(message_id: str, *kinds: type[Event]) -> Cause:
    def test(event: Event) -> bool:
        ids = getattr(event, "message_ids", None) or (getattr(event, "message_id", None),)
        return isinstance(event, kinds) and message_id in ids

    return test


def turn_of(turn_id: str | None) -> Cause | None:
    starts = (TurnStarted, TurnIdentified)
    return (lambda e: isinstance(e, starts) and e.turn.turn_id == turn_id) if turn_id else None


def latest_input_of(turn_id: str | None) -> Cause | None:
    """The last steer that the agent had taken in by then, or else the turn's start."""
    if (start := turn_of(turn_id)) is None:
        return None
    accepted = set[str]()

    def test(event: Event) -> bool | None:
        if isinstance(event, MessagesAccepted):
            accepted.update(event.message_ids)
        if isinstance(event, AttemptBegan) and event.steer_turn_id == turn_id:
            return event.message_ids[0] in accepted
        return start(event)

    return test


def edits(event: TurnEvent, at: int) -> Iterator[Edit]:
    if isinstance(event, TurnStarted | TurnEnded | TurnIdentified):
        turn = event.turn
        status = turn_status(turn, "The agent was lost while the host was down")
        yield Put(event.item_id, turn.turn_id, status, recovered=turn.state == "unverifiable")
    if isinstance(event, TurnIdentified):
        yield from (Revise(other, {}, event.turn.turn_id) for other in event.item_ids)


SHOW = Show(TurnEvent, words, cause, edits)
