"""The report."""

from __future__ import annotations

from moorage.actors.runtime.shared import wall_clock_ms
from moorage.events.model.reports import Report
from moorage.ops.gateway.handler import Handler
from moorage.ops.gateway.reads import scan
from moorage.ops.protocol.reports import REPORT, ReportParams
from moorage.storage import reports
from moorage.storage.store import Store

DAY_MS = 24 * 3600 * 1000


def report(store: Store, params: ReportParams) -> Report:
    now_ms = wall_clock_ms()
    since = now_ms - DAY_MS if params.since is None else params.since
    with store.read() as txn:
        if params.per_outcome:
            return reports.summed_up(txn, since, now_ms, params.per_outcome)
        return reports.page(txn, since, now_ms, params.cursor)


HANDLERS = (Handler(REPORT, "read", scan(report)),)
