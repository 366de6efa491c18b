"""Answering an agent's approvals and questions."""

from __future__ import annotations

from moorage.events.decider.approvals.types import Respond
from moorage.events.model.base import Nothing
from moorage.events.model.operation import Operation
from moorage.ops import protocol
from moorage.ops.gateway.handler import Handler
from moorage.ops.gateway.mutations import mutation
from moorage.ops.gateway.reads import read
from moorage.storage import queries
from moorage.storage.tables import Transaction


def approve(operation: Operation, params: protocol.ApprovalParams) -> Respond:
    item, reason = (params.item_id, params.expected_revision), (params.reason or "").strip()
    return Respond(operation, "approval", *item, params.option_id, reason or None)


def answer(operation: Operation, params: protocol.AnswerParams) -> Respond:
    item = (params.item_id, params.expected_revision)
    return Respond(operation, "question", *item, params.option_id)


def approvals(txn: Transaction, params: Nothing) -> protocol.Approvals:
    return protocol.Approvals(tuple(queries.waiting(txn)))


HANDLERS = (
    Handler(protocol.APPROVE, "approve", mutation(approve)),
    Handler(protocol.ANSWER, "approve", mutation(answer)),
    Handler(protocol.APPROVALS, "read", read(approvals)),
)
