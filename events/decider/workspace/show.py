"""How a session's workspace is shown."""

from __future__ import annotations

from moorage.events.decider.agent_process.types import AgentLaunched
from moorage.events.decider.workspace.types import SessionMoved, WorkspaceEvent, WorktreeMade
from moorage.events.model.show import Cause, Show, Story, Told, latest


def words(event: WorkspaceEvent, story: Story) -> Told:
    if isinstance(event, WorktreeMade):
        return Told("host", "agent", None)
    if isinstance(event, SessionMoved):
        return Told("person", "session", f"moves the session to {event.workplace.cwd}")
    where = f"{event.workplace.cwd} on {event.workplace.location.execution_host_id}"
    return Told("host", "agent", f"places the session in {where}")


def cause(event: WorkspaceEvent, commit: object) -> Cause | None:
    return None if isinstance(event, SessionMoved) else latest(AgentLaunched)


SHOW = Show(WorkspaceEvent, words, cause)
