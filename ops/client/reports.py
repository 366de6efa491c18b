"""The client's call for the report."""

from __future__ import annotations

from moorage.events.model.reports import Report, joined
from moorage.ops.client.connected import Connected
from moorage.ops.protocol.reports import REPORT, ReportParams


class ReportCalls(Connected):
    async def report(self, since: int | None = None, *, per_outcome: int | None = None) -> Report:
        """What became of the work since then, in ms since 1970; by default in the last 24 hours.

        With `per_outcome` it has only that many rows of each outcome, and still counts them all.
        """
        pages = [await self._call(REPORT, ReportParams(since, per_outcome))]
        while cursor := pages[-1].next_cursor:
            pages.append(await self._call(REPORT, ReportParams(pages[0].since, cursor=cursor)))
        return joined(pages)
