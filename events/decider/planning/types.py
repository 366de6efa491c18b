"""The state, events, input and effect of plan mode."""

from __future__ import annotations

from typing import Literal

from moorage.events.model.base import Value
from moorage.events.model.effects import Effect, Result
from moorage.events.model.operation import Once
from moorage.events.model.settings import SettingsPatch

# `due`: a turn has ended in a plan. `approved` and `leaving` put the settings back.
PlanStage = Literal["entering", "planning", "due", "asked", "approved", "leaving"]


class SetPlanning(Once, frozen=True, tag="set_planning"):
    """`confined` are the settings to plan under. With none, it leaves plan mode."""

    confined: SettingsPatch | None


class PlanningBegan(Value, frozen=True, tag="plan.began"):
    operation_id: str
    before: SettingsPatch


class PlanStaged(Value, frozen=True, tag="plan.staged"):
    """`about` is the id of the request or the operation that this stage waits for."""

    stage: PlanStage
    about: str | None = None


class AgentBriefed(Value, frozen=True, tag="plan.agent_briefed"):
    pass


class PlanningEnded(Value, frozen=True, tag="plan.ended"):
    pass


PlanEvent = PlanningBegan | PlanStaged | AgentBriefed | PlanningEnded


class Planning(Value, frozen=True):
    before: SettingsPatch
    stage: PlanStage = "entering"
    about: str | None = None
    is_briefed: bool = False


class ReadPlan(Effect, frozen=True):
    pass


class PlanRead(Result, frozen=True, tag="plan_read"):
    text: str
