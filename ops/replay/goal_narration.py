"""Goals, changes of settings, and calls of the host's tools, in words."""

from __future__ import annotations

import msgspec

from moorage.events.decider.goals.types import (
    CheckBegan,
    CheckEnded,
    GoalChanged,
    GoalEvent,
    GoalRetryDue,
)
from moorage.events.decider.settings.types import (
    ConfigureQueued,
    DefaultsChanged,
    ReloadBegan,
    ReloadEnded,
    ReloadStepped,
    SettingsChanged,
    SettingsEvent,
)
from moorage.events.decider.tool_calls.types import CallEvent
from moorage.events.text.wording import GOAL_WORDS, spent_on
from moorage.ops.replay.told import Party, Told

_PARTIES: dict[str, Party] = {"client": "person", "agent": "agent"}
_STEPS = {"launch": "starts the agent anew", "detach": "lets go of the conversation"}
_STEPS |= {"resume": "resumes the conversation", "acknowledge": "adds the new instructions"}
_STEPS |= {"operate": "has the settings in force"}


def tell(event: GoalEvent | SettingsEvent | CallEvent) -> Told:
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
            how = "did not run to its end" if exit_code is None else f"exits {exit_code}"
            return Told("host", "goal", f"the check {how}", exit_code != 0)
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
    return Told("host", "goal" if isinstance(event, GoalEvent) else "tool", None)
