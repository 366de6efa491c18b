"""How goals are shown."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.events.decider.agent_process.types import AgentEnded
from moorage.events.decider.context.types import UsageCounted
from moorage.events.decider.goals.types import (
    CheckBegan,
    Checked,
    CheckEnded,
    GoalChanged,
    GoalEvent,
    GoalRetryDue,
)
from moorage.events.decider.goals.words import how_it_ended
from moorage.events.decider.lifecycle.types import Create
from moorage.events.decider.output.types import ToolWritten
from moorage.events.decider.queue.types import TaskAdded
from moorage.events.decider.schema import Commit
from moorage.events.decider.settings.types import ReloadBegan, ReloadEnded
from moorage.events.decider.tool_calls.types import CallOpened
from moorage.events.decider.turns.types import TurnEnded
from moorage.events.model import effects
from moorage.events.model.edits import Edit, Put
from moorage.events.model.items import FAILED_CHECK, Status
from moorage.events.model.show import Cause, Party, Show, Story, Told, latest
from moorage.events.text.wording import GOAL_WORDS, goal_status, spent_on

_PARTIES: dict[str, Party] = {"client": "person", "agent": "agent"}


def words(event: GoalEvent, story: Story) -> Told:
    match event:
        case GoalChanged(item_id, goal, by) if item_id:
            if goal is None:
                return Told("person", "goal", "clears the goal")
            status = GOAL_WORDS.get(goal.status, goal.status) + " for a recovery" * (
                by == "recovery"
            )
            text = f"makes the goal {status} ({spent_on(goal)}): {goal.reason or goal.objective}"
            return Told(_PARTIES.get(by, "host"), "goal", text, goal.reason is not None)
        case GoalRetryDue():
            return Told("host", "goal", "has waited for the model's trouble to pass")
        case CheckBegan(call_key=call_key):
            again = "" if call_key else " again, after later work"
            return Told("host", "goal", f"runs the goal's check{again}")
        case CheckEnded(exit_code):
            return Told("host", "goal", f"the check {how_it_ended(exit_code)}", exit_code != 0)
    return Told("host", "goal", None)


def cause(event: GoalEvent, commit: Commit) -> Cause | None:
    match event:
        case GoalChanged() if isinstance(commit.input, Checked | effects.Ran):
            return latest(CheckEnded)
        case GoalChanged() if isinstance(commit.input, Create) and commit.input.task:
            return latest(TaskAdded)
        case CheckBegan(call_key=""):
            return latest(ToolWritten)
        case GoalChanged(by="agent") | CheckBegan():
            return latest(CallOpened)
        case GoalChanged(by="recovery"):
            return latest(ReloadBegan)
        case GoalChanged(by="host") | GoalRetryDue():
            return latest(TurnEnded, UsageCounted, AgentEnded, ReloadEnded)
        case CheckEnded():
            return latest(CheckBegan)
    return None


def edits(event: GoalEvent, at: int) -> Iterator[Edit]:
    if isinstance(event, GoalChanged) and event.item_id:
        yield Put(event.item_id, None, goal_status(event.goal))
    elif isinstance(event, CheckEnded) and event.item_id:
        text = f"The goal's check failed: it {how_it_ended(event.exit_code)}.\n{event.output}"
        yield Put(event.item_id, None, Status(text.rstrip(), FAILED_CHECK, "warning"))


SHOW = Show(GoalEvent, words, cause, edits)
