"""Asking the Guardian for a verdict, and overriding one."""

from __future__ import annotations

from moorage.events.model.base import Environment, Name, Nothing, Shape
from moorage.events.model.items import Assessment, Review
from moorage.events.model.results import Overridden
from moorage.events.model.usage import Usage
from moorage.ops.protocol.approvals import Approvals
from moorage.ops.protocol.base import (
    Method,
    MutationParams,
    MutationResult,
    Reference,
    SessionId,
    SessionParams,
    Worktree,
    session_method,
)
from moorage.ops.protocol.injected_items import RecordedItems, check_size


class OverrideParams(MutationParams, frozen=True):
    item_id: Reference
    revoke: bool = False


class PastApproval(Shape, frozen=True):
    session_id: SessionId
    item_id: Reference


class TrialParams(Shape, frozen=True):
    """Either a past `approval`, or `items` that end in a call, as if `agent` made it."""

    approval: PastApproval | None = None
    items: RecordedItems | None = None
    agent: Name | None = None
    worktree: Worktree | None = None
    launch_env: Environment | None = None

    def __post_init__(self) -> None:
        made_up = (self.items, self.agent, self.worktree)
        if any(made_up) if self.approval else not all(made_up):
            raise ValueError("give `approval`, or else `items`, `agent` and `worktree`")
        check_size(self.items or ())


class Tried(Shape, frozen=True):
    """With no `review.assessment`, `cause` says why. `usage` is the reviewer's."""

    review: Review
    usage: Usage
    cause: str | None = None


class Assessed(Shape, frozen=True):
    call_id: str
    assessment: Assessment


class GuardedParams(Shape, frozen=True):
    id: Name | None = None


class Policy(Shape, frozen=True):
    policy: str


OVERRIDE = session_method("overrideDenial", OverrideParams, MutationResult[Overridden])
GUARDIAN_REVIEW = session_method("guardianReview", SessionParams, Assessed)
GUARDED = Method("approvals.guarded", GuardedParams, Approvals)
TRIAL = Method("guardian.trial", TrialParams, Tried)
POLICY = Method("guardian.policy", Nothing, Policy)
