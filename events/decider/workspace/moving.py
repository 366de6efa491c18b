"""Moving a session to another directory. Its next agent goes on with the conversation there."""

from __future__ import annotations

from moorage.events.decider.agent_process import rules as agent_process
from moorage.events.decider.operations import rules as operations
from moorage.events.decider.schema import Draft
from moorage.events.decider.workspace.types import Move, SessionMoved
from moorage.events.model import refusals
from moorage.events.model.base import Nothing
from moorage.events.model.refusals import Refusal


def move(draft: Draft, command: Move) -> Refusal | None:
    state, phase = draft.state, draft.state.process.phase
    if phase == "unproved":
        return refusals.ownership_unknown(state.process.error)
    if phase == "starting" or (phase == "ready" and (state.is_at_work or state.bindings.reload)):
        advice = "Wait for it, or use `moorage interrupt`."
        return Refusal(refusals.CONFLICT, f"A session cannot be moved while it works. {advice}")
    if state.lifecycle.handle and not state.lifecycle.can.resume:
        cause = f"{state.identity.agent} cannot resume a conversation, so it cannot be moved."
        return Refusal(refusals.INVALID, cause)
    draft.emit(SessionMoved(command.workplace))
    agent_process.stop(draft, "unload")
    operations.done(draft, command.operation, Nothing())
    return None
