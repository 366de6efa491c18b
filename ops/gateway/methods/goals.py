"""A session's goal."""

from __future__ import annotations

from moorage.actors.runtime.shared import wall_clock_ms
from moorage.events.decider.goals.types import ChangeGoal
from moorage.events.projections.summary import goal_at
from moorage.ops import protocol
from moorage.ops.gateway.handler import Handler
from moorage.ops.gateway.mutations import mutation
from moorage.ops.gateway.reads import read
from moorage.storage import queries
from moorage.storage.tables import Transaction


def goal(txn: Transaction, params: protocol.SessionParams) -> protocol.CurrentGoal:
    return protocol.CurrentGoal(
        goal_at(queries.need(txn, params.session_id).summary, wall_clock_ms())
    )


HANDLERS = (
    Handler(
        protocol.THREAD_GOAL, "run", mutation(lambda op, params: ChangeGoal(op, params.change))
    ),
    Handler(protocol.GOAL, "read", read(goal)),
)
