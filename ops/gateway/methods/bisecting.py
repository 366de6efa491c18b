"""Finding the first turn after which a command fails."""

from __future__ import annotations

from functools import partial

from moorage.actors.runtime.requests import Reply
from moorage.actors.session import bisecting
from moorage.events.decider.bisecting import searching
from moorage.events.decider.bisecting.types import StopBisecting
from moorage.events.decider.checkpoints import finding
from moorage.events.model.operation import Operation
from moorage.ops import protocol
from moorage.ops.gateway.commands import command
from moorage.ops.gateway.handler import Call, Handler
from moorage.ops.gateway.mutations import mutation_by, planned
from moorage.ops.gateway.reads import scan
from moorage.storage import checkpoints, log, queries
from moorage.storage.store import Store


async def bisect(
    call: Call, key: str, operation: Operation, params: protocol.BisectParams
) -> Reply:
    env, asked = params.launch_env, (params.command, params.timeout_seconds)
    plan = partial(bisecting.plan, call.runtime, key, *asked, operation, env)
    return await planned(call, key, operation, plan, env)


def latest(store: Store, params: protocol.SessionParams) -> protocol.LatestBisection:
    with store.read() as txn:
        queries.need(txn, params.session_id)
        loaded = log.load(txn, params.session_id.lower())
        if (search := loaded.state.bisecting) is None:
            return protocol.LatestBisection(None)
        kept = checkpoints.kept(txn, loaded) if search.step == "done" else []
    line = finding.line_to(kept, search.plan.names[-1][0])
    return protocol.LatestBisection(searching.report(search, [each.moment.turn for each in line]))


HANDLERS = (
    Handler(protocol.BISECT, "run", mutation_by(bisect)),
    Handler(protocol.BISECTION, "read", scan(latest)),
    Handler(protocol.STOP_BISECTING, "run", command(lambda call, _: StopBisecting(call.client_id))),
)
