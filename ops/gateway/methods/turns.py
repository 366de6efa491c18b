"""The latest turn, and cancelling it."""

from __future__ import annotations

from moorage.events.decider.turns.types import Cancel
from moorage.events.model.operation import Operation
from moorage.ops import protocol
from moorage.ops.gateway.handler import Handler
from moorage.ops.gateway.mutations import mutation
from moorage.ops.gateway.reads import read
from moorage.storage import queries
from moorage.storage.tables import Transaction


def cancel(operation: Operation, params: protocol.CancelParams) -> Cancel:
    return Cancel(operation, params.turn_id, params.subagents)


def latest_turn(txn: Transaction, params: protocol.SessionParams) -> protocol.LatestTurn:
    failure = queries.need(txn, params.session_id).summary.failure
    return protocol.LatestTurn(queries.latest_turn(txn, params.session_id), failure)


HANDLERS = (
    Handler(protocol.CANCEL, "approve", mutation(cancel)),
    Handler(protocol.TURN, "read", read(latest_turn)),
)
