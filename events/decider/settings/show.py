"""How changes of settings are shown."""

from __future__ import annotations

import msgspec

from moorage.events.decider.agent_process.types import AgentReady
from moorage.events.decider.schema import Commit
from moorage.events.decider.settings.types import (
    ConfigureQueued,
    DefaultsChanged,
    ReloadBegan,
    ReloadEnded,
    ReloadStepped,
    SettingsChanged,
    SettingsEvent,
)
from moorage.events.model.show import Cause, Show, Story, Told, latest

_STEPS = {
    "launch": "starts the agent anew",
    "detach": "lets go of the conversation",
    "resume": "resumes the conversation",
    "acknowledge": "adds the new instructions",
    "operate": "has the settings in force",
}


def words(event: SettingsEvent, story: Story) -> Told:
    match event:
        case ConfigureQueued(patch=patch):
            return Told(
                "person", "context", f"asks to change {', '.join(msgspec.to_builtins(patch))}"
            )
        case DefaultsChanged():
            return Told("host", "context", "reads new instructions or variables in config.toml")
        case SettingsChanged():
            return Told("host", "context", "stores the new settings")
        case ReloadBegan():
            return Told("host", "context", "begins a recovery")
        case ReloadStepped(step):
            return Told("host", "context", _STEPS.get(step))
        case ReloadEnded(refusal) if refusal:
            return Told("host", "context", f"gives up the recovery: {refusal.message}", True)
    return Told("host", "context", None)


def cause(event: SettingsEvent, commit: Commit) -> Cause | None:
    match event:
        case ReloadStepped() | ReloadEnded():
            return latest(ReloadBegan)
        case ReloadBegan(settings=None):
            return latest(DefaultsChanged, ReloadEnded, AgentReady)
        case ReloadBegan() | SettingsChanged():
            return latest(ConfigureQueued)
    return None


SHOW = Show(SettingsEvent, words, cause)
