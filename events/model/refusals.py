"""Why the host declines a request. A refusal is a value, and leaves no trace in the log."""

from __future__ import annotations

from typing import Final

from moorage.events.model.base import Shape
from moorage.events.model.items import Resolution
from moorage.events.model.places import Delay

NOT_FOUND: Final = "agent_session_not_found"
UNREADABLE: Final = "agent_session_journal_unreadable"
INVALID: Final = "agent_session_operation_invalid"
EXPIRED: Final = "agent_session_operation_expired"
OPERATION_CONFLICT: Final = "agent_session_operation_conflict"
CAPACITY: Final = "agent_session_operation_capacity"
OPERATION_UNKNOWN: Final = "agent_session_operation_unknown"
STALE_FENCE: Final = "agent_session_checkpoint_stale"
CONFLICT: Final = "agent_session_conflict"
PROVIDER_UNAVAILABLE: Final = "agent_session_provider_unavailable"
OWNERSHIP_UNKNOWN: Final = "agent_session_ownership_unknown"
ALREADY_RESOLVED: Final = "agent_session_already_resolved"
STALE_REVISION: Final = "agent_session_item_revision_stale"
RECONCILING: Final = "execution_owner_reconciling"
UNAVAILABLE: Final = "execution_owner_unavailable"
HISTORY_UNSUPPORTED: Final = "assistant_codex_history_unsupported"
SWITCH_BUSY: Final = "assistant_codex_provider_switch_busy"
EPHEMERAL_FIXED: Final = "assistant_ephemeral_instructions_fixed"
RECOVERY_FAILED: Final = "assistant_agent_control_recovery_failed"
PROVIDER_RETAINED: Final = "assistant_codex_provider_binding_retained"
ENVIRONMENT_RETAINED: Final = "assistant_agent_control_binding_retained"
REVIEWER_LIVE: Final = "reviewer_live"
REVIEWER_OWNED: Final = "reviewer_owned"
NO_RECORDED_CALL: Final = "no_recorded_call"
REVIEW_FAILED: Final = "guardian_review_failed"
REVIEW_TIMEOUT: Final = "guardian_review_timeout"


class Refusal(Shape, frozen=True):
    code: str
    message: str
    current_fence: int | None = None
    current_revision: int | None = None
    resolution: Resolution | None = None
    retryable: bool | None = None
    cause: str | None = None


SHUTTING_DOWN: Final = Refusal(UNAVAILABLE, "The host is shutting down.", retryable=True)


def no_such_session(session_id: str) -> Refusal:
    return Refusal(NOT_FOUND, f"There is no session {session_id}.")


def delayed(delay: Delay) -> Refusal:
    return Refusal(PROVIDER_UNAVAILABLE, f"The session is waiting for {delay.text}.")


def ownership_unknown(cause: str | None) -> Refusal:
    message = f"The previous agent may still be running, so no other is started: {cause}"
    return Refusal(OWNERSHIP_UNKNOWN, message, retryable=True)


def unproved_but_recorded(cause: str | None) -> Refusal:
    message = f"That is on record, but the agent may still be running: {cause}"
    return Refusal(OWNERSHIP_UNKNOWN, message, retryable=True)
