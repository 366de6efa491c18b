"""A session's goal."""

from __future__ import annotations

from moorage.actors.runtime.requests import Reply
from moorage.actors.runtime.shared import wall_clock_ms
from moorage.events.decider.goals.types import ChangeGoal
from moorage.events.keys.levels import Need
from moorage.events.model.goal import SetGoal, SetGoalStatus
from moorage.events.model.operation import Operation
from moorage.events.projections.summary import goal_at
from moorage.ops import protocol
from moorage.ops.gateway import access
from moorage.ops.gateway.commands import do
from moorage.ops.gateway.handler import Call, Handler
from moorage.ops.gateway.mutations import mutation_by
from moorage.ops.gateway.reads import read
from moorage.storage import queries
from moorage.storage.tables import Transaction


def goal(txn: Transaction, params: protocol.SessionParams) -> protocol.CurrentGoal:
    return protocol.CurrentGoal(
        goal_at(queries.need(txn, params.session_id).summary, wall_clock_ms())
    )


async def change(call: Call, key: str, operation: Operation, params: protocol.GoalParams) -> Reply:
    if isinstance(params.change, SetGoal) and isinstance(params.change.check, str):
        await access.check_session(call, key, check=params.change.check)
    return await do(call, key, ChangeGoal(operation, params.change), params.launch_env)


def need_to_change(call: Call, params: protocol.GoalParams) -> Need | None:
    """A pause is part of an interrupt, or the goal would start the next turn."""
    return None if params.change == SetGoalStatus("paused") else Need("run", "Changing a goal")


HANDLERS = (
    Handler(protocol.THREAD_GOAL, "approve", mutation_by(change), need_to_change),
    Handler(protocol.GOAL, "read", read(goal)),
)
