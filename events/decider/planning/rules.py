"""Plan mode is a read-only sandbox with no approvals, so it holds on every agent, whatever its
model does. The agent's answer is its plan, and a person's approval puts the settings back.

    entering ──▶ planning ──▶ due ──▶ asked ──▶ approved
                    ▲───────────────────┘ a denial, or another message
"""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from moorage.events.decider.approvals.types import HOSTS_OWN, PromptRaised, Respond
from moorage.events.decider.context.types import ContextWasReset
from moorage.events.decider.delivery import rules as delivery
from moorage.events.decider.delivery.types import Send
from moorage.events.decider.goals.types import ChangeGoal
from moorage.events.decider.lifecycle.types import BranchChosen
from moorage.events.decider.operations import rules as operations
from moorage.events.decider.output.types import NoteWritten
from moorage.events.decider.planning import show, words
from moorage.events.decider.planning.types import (
    AgentBriefed,
    Planning,
    PlanningBegan,
    PlanningEnded,
    PlanRead,
    PlanStaged,
    ReadPlan,
    SetPlanning,
)
from moorage.events.decider.schema import Draft, Event, State
from moorage.events.decider.settings import rules as settings
from moorage.events.decider.settings.types import Configure
from moorage.events.decider.turns import rules as turns
from moorage.events.decider.turns.types import TurnEnded, TurnStarted
from moorage.events.model import effects, refusals
from moorage.events.model.goal import SetGoal, SetGoalStatus
from moorage.events.model.items import Status
from moorage.events.model.operation import Operation, OperationSettled, hosts_operation
from moorage.events.model.refusals import Refusal
from moorage.events.model.settings import Configured, Settings, SettingsPatch
from moorage.events.model.slice import Point, Slice

_IN_PLAN_MODE = "The session is in plan mode. Approve its plan, or leave plan mode first."


def confined(now: Settings) -> SettingsPatch:
    return SettingsPatch("never", sandbox=replace(now.sandbox, mode="read-only"))


def set_planning(draft: Draft, command: SetPlanning) -> Refusal | None:
    state, own, now = draft.state, draft.state.planning, draft.state.identity.settings
    if state.bindings.queue:
        return Refusal(refusals.CONFLICT, "Its settings are being changed. Try again after that.")
    if (own is None) == (command.confined is None):
        operations.done(draft, command.operation, Configured(now, False))
        return None
    if command.confined is None:
        return _leave(draft, command.operation)
    if state.goals.is_active:
        return Refusal(refusals.INVALID, "A goal does not wait for a person. Pause it first.")
    before = SettingsPatch(now.approval_policy, sandbox=now.sandbox)
    draft.emit(PlanningBegan(command.operation.id, before))
    return settings.configure(draft, Configure(command.operation, command.confined))


def _leave(draft: Draft, operation: Operation, *, is_approved: bool = False) -> Refusal | None:
    assert draft.state.planning is not None
    _withdraw_request(draft)
    draft.emit(PlanStaged("approved" if is_approved else "leaving", operation.id))
    return settings.configure(draft, Configure(operation, draft.state.planning.before))


def _withdraw_request(draft: Draft) -> None:
    own = draft.state.planning
    if own and own.about and draft.state.approvals.find(own.about):
        turns.cancel_prompt(draft, own.about)


def admit(state: State, given: object) -> Refusal | None:
    """Leaving would undo such a change, and a goal would only run into the sandbox."""
    if state.planning is None:
        return None
    match given:
        case Configure(patch=patch) if patch.sandbox or patch.approval_policy:
            return Refusal(refusals.INVALID, _IN_PLAN_MODE)
        case ChangeGoal(change=SetGoal() | SetGoalStatus("active")):
            return Refusal(refusals.INVALID, _IN_PLAN_MODE)
    return None


def _brief(draft: Draft, command: Send) -> None:
    own = draft.state.planning
    if own is None or own.stage in ("approved", "leaving"):
        return
    _withdraw_request(draft)
    if not own.is_briefed:
        draft.emit(AgentBriefed())
        message_id = draft.new_name("planning")
        delivery.tell(draft, message_id, words.PLAN_FIRST, queue=command.queue)


def _take_answer(draft: Draft, command: Respond) -> Refusal | None:
    own = draft.state.planning
    if own is None or (command.item_id, command.option_id) != (own.about, "accept"):
        return None
    operation = hosts_operation("host", draft.now_ms, draft.state.identity.epoch, command.item_id)
    return _leave(draft, operation, is_approved=True)


def react(draft: Draft) -> None:
    if (own := draft.state.planning) is None:
        return
    settled = (each for each in draft.events if isinstance(each, OperationSettled))
    if outcome := next((each for each in settled if each.operation_id == own.about), None):
        _settings_changed(draft, own, outcome.refusal)
    elif own.stage == "asked" and draft.state.approvals.find(own.about or "") is None:
        draft.emit(PlanStaged("planning"))


def _settings_changed(draft: Draft, own: Planning, refusal: Refusal | None) -> None:
    if own.stage == "entering":
        draft.emit(PlanningEnded() if refusal else PlanStaged("planning"))
    elif refusal:
        note = Status(f"It stays in plan mode. {refusal.message}", tone="warning")
        draft.emit(NoteWritten(draft.new_id("note"), None, note))
        draft.emit(
            PlanStaged("due" if own.stage == "approved" else "planning", draft.new_id("again"))
        )
    else:
        draft.emit(PlanningEnded())
        if own.stage == "approved":
            delivery.tell(draft, draft.new_name("approved"), words.GO_AHEAD)


def _is_due(state: State) -> bool:
    own = state.planning
    return bool(own and own.stage == "due" and not (state.is_at_work or state.lifecycle.hold))


def pending(state: State) -> Iterator[effects.Effect]:
    if _is_due(state):
        yield ReadPlan(f"plan:{state.planning and state.planning.about}")


def on_reply(draft: Draft, effect: ReadPlan, read: PlanRead) -> None:
    """Even a headless session waits, since to decline would leave the plan with nobody."""
    item_id = draft.new_id("plan")
    draft.emit(PlanStaged("asked", item_id))
    draft.emit(PromptRaised(item_id, None, HOSTS_OWN, words.request(read.text)))


def gate(state: State, point: Point) -> str | None:
    return "its plan to be read" if point == "idle" and _is_due(state) else None


def evolve(own: Planning | None, event: Event, at: int) -> Planning | None:
    if isinstance(event, PlanningBegan):
        return Planning(event.before, about=event.operation_id)
    if own is None or isinstance(event, PlanningEnded):
        return None
    match event:
        case PlanStaged(stage, about):
            return replace(own, stage=stage, about=about)
        case AgentBriefed():
            return replace(own, is_briefed=True)
        case BranchChosen() | ContextWasReset():
            return replace(own, is_briefed=False)
        case TurnStarted() if own.stage == "due":
            return replace(own, stage="planning")
        case TurnEnded(item_id, turn) if own.stage == "planning" and turn.final:
            return replace(own, stage="due", about=item_id)
    return own


SLICE = Slice[State](
    "planning",
    evolve,
    inputs={SetPlanning: set_planning},
    after={Send: _brief, Respond: _take_answer},
    admit=admit,
    react=react,
    pending=pending,
    on_reply=on_reply,
    gate=gate,
    show=show.SHOW,
)
