"""The client's calls for the queue and the report."""

from __future__ import annotations

from moorage.events.model.reports import ReportRow
from moorage.ops.client.connected import Connected
from moorage.ops.protocol.reports import REPORT, ReportParams


class BacklogCalls(Connected):
    async def report(self, since: int | None = None) -> tuple[ReportRow, ...]:
        """What became of the work since then, in ms since 1970; by default in the last 24 hours."""
        return (await self._call(REPORT, ReportParams(since))).rows
