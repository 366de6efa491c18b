"""Which commands a session takes at all, whatever slice they are for."""

from __future__ import annotations

from moorage.events.decider.children.types import Delete, SetArchived
from moorage.events.decider.context.types import ResetContext
from moorage.events.decider.delivery.types import Send
from moorage.events.decider.imports.types import ImportFile
from moorage.events.decider.injected_items.types import Trial
from moorage.events.decider.lifecycle.types import Close, Create, Ensure
from moorage.events.decider.schema import Command, Input, Mutation, State
from moorage.events.model import refusals
from moorage.events.model.conversation import conversation_id
from moorage.events.model.operation import Once
from moorage.events.model.refusals import Refusal


def admit(state: State, given: Input) -> Refusal | None:
    if not isinstance(given, Command) or isinstance(given, Trial):
        return None
    if isinstance(given, Create):
        return _admit_creation(state, given)
    if isinstance(given, ImportFile) and not state.lifecycle.deleting:
        return None  # it names no agent, so no fence can be stale
    is_told = isinstance(given, Once) and given.operation.is_hosts
    is_unarchiving = isinstance(given, SetArchived) and not given.archived  # nothing to wait for
    if is_told and state.lifecycle.identity and not (state.exists or is_unarchiving):
        return Refusal(refusals.RECONCILING, "The session is still being made.", retryable=True)
    if not state.exists or (state.lifecycle.deleting and not isinstance(given, Close | Delete)):
        return Refusal(refusals.NOT_FOUND, "There is no such session.")
    if not isinstance(given, Mutation):
        return None
    fence = state.process.fence
    knows_no_fence = is_told or (isinstance(given, Send) and given.delegation)
    if given.operation.expected_fence != fence and not knows_no_fence:
        return Refusal(refusals.STALE_FENCE, f"The fence is now {fence}.", current_fence=fence)
    if state.lifecycle.archived:
        return Refusal(refusals.INVALID, "The session is archived. Unarchive it first.")
    if state.process.delay and isinstance(given, ResetContext | Ensure):
        return refusals.delayed(state.process.delay)  # which are answered only once they are done
    return None


def _admit_creation(state: State, command: Create) -> Refusal | None:
    if state.erasure:
        return Refusal(refusals.RECONCILING, "That id will be free in a moment.", retryable=True)
    if state.lifecycle.identity is not None and not _resumes_import(state, command):
        return Refusal(refusals.CONFLICT, f"Session {state.identity.session_id} already exists.")
    if command.operation.expected_fence is not None:
        return Refusal(refusals.INVALID, "To create a session, expectedRuntimeFence must be null.")
    return None


def _resumes_import(state: State, command: Create) -> bool:
    """A session that only holds an imported journal may be created on the same conversation."""
    own, wanted = state.lifecycle.handle, command.resume_from
    if not (state.exists and own and wanted):
        return False
    is_idle = state.process.fence == 0 and not (state.imports.reading or state.lifecycle.archived)
    return is_idle and conversation_id(own) == conversation_id(wanted)
