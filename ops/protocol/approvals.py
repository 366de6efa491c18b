"""Answering an agent's approvals and questions."""

from __future__ import annotations

from typing import Annotated

import msgspec

from moorage.events.model.base import Nothing, Prose, Shape
from moorage.events.model.results import Responded
from moorage.events.model.session import Waiting
from moorage.ops.protocol.base import (
    Counter,
    Method,
    MutationParams,
    MutationResult,
    Reference,
    session_method,
)


class AnswerParams(MutationParams, frozen=True):
    item_id: Reference
    expected_revision: Counter
    option_id: Prose


class ApprovalParams(AnswerParams, frozen=True):
    reason: Annotated[str, msgspec.Meta(max_length=16_384)] | None = None


class Approvals(Shape, frozen=True):
    approvals: tuple[Waiting, ...]


APPROVE = session_method("respondToApproval", ApprovalParams, MutationResult[Responded])
ANSWER = session_method("respondToQuestion", AnswerParams, MutationResult[Responded])
APPROVALS = Method("approvals.list", Nothing, Approvals)
