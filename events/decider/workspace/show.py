"""How a session's workspace is shown."""

from __future__ import annotations

from moorage.events.decider.agent_process.types import AgentLaunched
from moorage.events.decider.workspace.types import WorkspaceEvent, WorktreeMade
from moorage.events.model.show import Show, Story, Told, latest


def words(event: WorkspaceEvent, story: Story) -> Told:
    if isinstance(event, WorktreeMade):
        return Told("host", "agent", None)
    where = f"{event.workplace.cwd} on {event.workplace.location.execution_host_id}"
    return Told("host", "agent", f"places the session in {where}")


SHOW = Show(WorkspaceEvent, words, lambda event, commit: latest(AgentLaunched))
