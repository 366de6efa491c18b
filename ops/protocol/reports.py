"""The morning's report."""

from __future__ import annotations

from moorage.events.model.base import Shape
from moorage.events.model.reports import Report
from moorage.ops.protocol.base import Counter, Limit, Method, SessionId


class ReportParams(Shape, frozen=True):
    """With `per_outcome`, one answer has the first rows of each outcome. Else all come in pages."""

    since: Counter | None = None
    per_outcome: Limit | None = None
    cursor: SessionId | None = None


REPORT = Method("host.report", ReportParams, Report)
