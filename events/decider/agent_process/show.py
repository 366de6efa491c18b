"""How the agent's process is shown."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.events.decider.agent_process.types import (
    AgentDelayed,
    AgentEnded,
    AgentLaunched,
    AgentReady,
    AgentSpawned,
    AgentStopRequested,
    AgentUnproved,
    BackoffElapsed,
    ProcessEvent,
    RestartsAbandoned,
    SubagentsStopRequested,
)
from moorage.events.decider.context.types import CommandEnded, CommandQueued
from moorage.events.decider.delivery.types import AttemptTimedOut, MessageQueued
from moorage.events.decider.goals.types import GoalChanged
from moorage.events.decider.lifecycle.types import HoldSet
from moorage.events.decider.output.types import NoteWritten
from moorage.events.decider.schema import Commit, Event
from moorage.events.decider.settings.types import ReloadBegan
from moorage.events.decider.turns.types import InterruptRequested, TurnEnded
from moorage.events.model.edits import Edit, SegmentBegan
from moorage.events.model.operation import OperationOpened
from moorage.events.model.show import Cause, Show, Story, Told, latest


def words(event: ProcessEvent, story: Story) -> Told:
    match event:
        case AgentLaunched(fence):
            return Told("host", "agent", f"starts the agent at fence {fence}")
        case AgentSpawned(pid):
            return Told("agent", "agent", f"runs as process {pid}")
        case AgentReady(default=default):
            return Told("agent", "agent", f"is ready; its default model is {default.model}")
        case SubagentsStopRequested():
            return Told("host", "agent", "stops the sub-agents")
        case AgentStopRequested(reason, cause):
            more = f": {cause}" if cause else ""
            return Told("host", "agent", f"stops the agent ({reason}){more}", bool(cause))
        case AgentDelayed(delay):
            text = f"waits for {delay.text}" if delay else "waits no longer"
            return Told("host", "agent", text, bool(delay and delay.kind == "node"))
        case AgentUnproved(cause):
            return Told("host", "agent", f"cannot prove the agent gone: {cause}", True)
        case AgentEnded(error):
            return Told(
                "agent", "agent", f"is gone: {error}" if error else "has stopped", bool(error)
            )
        case RestartsAbandoned():
            return Told("host", "agent", "gives up starting the agent", True)
        case BackoffElapsed():
            return Told("host", "agent", "has waited before the next start")
    return Told("agent", "agent", None)


def cause(event: ProcessEvent, commit: Commit) -> Cause | None:
    match event:
        case AgentLaunched() | AgentStopRequested("takeover"):
            return _calls_for_an_agent
        case AgentStopRequested("close" | "shutdown"):
            return latest(HoldSet)
        case AgentStopRequested("cancel"):
            asked = latest(SubagentsStopRequested)
            return lambda e: e == InterruptRequested(True) or asked(e)
        case SubagentsStopRequested():
            return latest(NoteWritten, GoalChanged)
        case AgentStopRequested("rebind"):
            return latest(ReloadBegan)
        case AgentStopRequested("unload"):
            return latest(TurnEnded, AgentReady)
        case AgentStopRequested():
            return latest(AttemptTimedOut, CommandEnded, AgentLaunched)
        case AgentEnded() | AgentUnproved():
            return latest(AgentStopRequested, since=AgentLaunched)
        case BackoffElapsed() | RestartsAbandoned():
            return latest(AgentEnded)
    return latest(AgentLaunched)


def _calls_for_an_agent(event: Event) -> bool:
    if isinstance(event, OperationOpened):
        return event.kind in ("create", "ensure")
    wants = MessageQueued | CommandQueued | GoalChanged | ReloadBegan
    return isinstance(event, wants | BackoffElapsed)


def ends_agent(commit: Commit) -> bool:
    return any(isinstance(event, AgentEnded) for event in commit.events)


def edits(event: ProcessEvent, at: int) -> Iterator[Edit]:
    if isinstance(event, AgentLaunched):
        yield SegmentBegan("start" if event.fence == 1 else "restart", at)


SHOW = Show(ProcessEvent, words, cause, edits)
