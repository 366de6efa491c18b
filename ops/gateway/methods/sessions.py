"""Finding sessions, and reading how they stand."""

from __future__ import annotations

from itertools import islice

from msgspec.structs import replace

from moorage.actors.runtime.requests import AskActivity
from moorage.events.model.refusals import Refusal
from moorage.events.model.session import Activity, Session
from moorage.ops import protocol
from moorage.ops.cluster import overview
from moorage.ops.gateway.commands import ask
from moorage.ops.gateway.framing import from_refusal
from moorage.ops.gateway.handler import Call, Handler
from moorage.ops.gateway.reads import read, scan
from moorage.storage import queries
from moorage.storage.pages import MAX_PAGE_ITEMS
from moorage.storage.store import Store
from moorage.storage.tables import Transaction


def describe(txn: Transaction, params: protocol.SessionParams) -> Session:
    return queries.need(txn, params.session_id).summary.session


def list_sessions(txn: Transaction, params: protocol.ListParams) -> protocol.SessionList:
    below = bytes.fromhex(params.cursor or "")
    listed = queries.listed(txn, archived=params.archived, sources=params.source_kinds, below=below)
    found = list(islice(listed, params.limit + 1))
    next_cursor = found[-2][0].hex() if len(found) > params.limit else None
    return protocol.SessionList(tuple(session for _, session in found[: params.limit]), next_cursor)


def _with_node(call: Call, session: Session) -> Session:
    return overview.with_node(call.services.cluster, session)


def _with_nodes(call: Call, page: protocol.SessionList) -> protocol.SessionList:
    return replace(page, sessions=tuple(_with_node(call, each) for each in page.sessions))


def find(store: Store, params: protocol.FindParams) -> protocol.Named:
    with store.read() as txn:
        found = queries.named(txn, params.name)
    return protocol.Named(tuple(found[:MAX_PAGE_ITEMS]), len(found))


def usage(txn: Transaction, params: protocol.SessionParams) -> protocol.UsageReport:
    summary = queries.need(txn, params.session_id).summary
    return protocol.UsageReport(summary.total, summary.session.context)


def insights(store: Store, params: protocol.SessionParams) -> protocol.Insights:
    return protocol.Insights(tuple(queries.segments(store, params.session_id)))


async def activity(call: Call, params: protocol.SessionParams) -> Activity:
    key = params.session_id.lower()
    reply: Activity | Refusal = await ask(call.services.supervisor, key, AskActivity)
    if isinstance(reply, Refusal):
        raise from_refusal(reply)
    return reply


HANDLERS = (
    Handler(protocol.DESCRIBE, "read", read(describe, _with_node)),
    Handler(protocol.LIST, "read", read(list_sessions, _with_nodes)),
    Handler(protocol.FIND, "read", scan(find)),
    Handler(protocol.USAGE, "read", read(usage)),
    Handler(protocol.INSIGHTS, "read", scan(insights)),
    Handler(protocol.ACTIVITY, "read", activity),
)
