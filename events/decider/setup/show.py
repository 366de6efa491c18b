"""How a set-up is shown. In the journal it is a command, outside any turn."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.events.decider.agent_process.types import AgentLaunched
from moorage.events.decider.approvals.types import PromptSettled
from moorage.events.decider.schema import Commit
from moorage.events.decider.setup.types import (
    SetupBegan,
    SetupEnded,
    SetupEvent,
    SetupPrinted,
    SetupStuck,
    SetupWaived,
    TrustAsked,
)
from moorage.events.model.edits import Edit, Grow, Put, Revise
from moorage.events.model.items import ToolCall, ToolSummary
from moorage.events.model.show import Cause, Show, Story, Told, latest
from moorage.events.text.wording import took


def words(event: SetupEvent, story: Story) -> Told:
    match event:
        case TrustAsked(project=project):
            return Told("host", "agent", f"finds commands in {project.name} that are not trusted")
        case SetupBegan(command=command):
            return Told("host", "tool", f"sets up the workspace: {command}")
        case SetupPrinted(text=text):
            return Told("host", "tool", f"output: {text}")
        case SetupEnded(_, code, duration_ms):
            how = "is cut off" if code is None else f"ends with exit code {code}"
            return Told("host", "tool", f"the set-up {how} after {took(duration_ms)}", code != 0)
        case SetupWaived(skipped=True):
            return Told("host", "agent", "goes on without the set-up")
    return Told("host", "agent", None)


def cause(event: SetupEvent, commit: Commit) -> Cause:
    if isinstance(event, SetupPrinted | SetupEnded):
        return latest(SetupBegan)
    after = (SetupEnded,) if isinstance(event, SetupStuck) else ()
    return latest(*after, PromptSettled, AgentLaunched)


def edits(event: SetupEvent, at: int) -> Iterator[Edit]:
    match event:
        case SetupBegan(item_id, command, cwd):
            summary, given = ToolSummary("Set-up", command), {"command": command, "cwd": cwd}
            call = ToolCall("setup", item_id, "shell", "command", summary, given, "running")
            yield Put(item_id, None, call)
        case SetupPrinted(item_id, text):
            yield Grow(item_id, text)
        case SetupEnded(item_id, code, duration_ms):
            state = "completed" if code == 0 else "failed"
            yield Revise(item_id, {"state": state, "exit_code": code, "duration_ms": duration_ms})


SHOW = Show(SetupEvent, words, cause, edits)
