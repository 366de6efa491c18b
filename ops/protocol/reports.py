"""The morning's report."""

from __future__ import annotations

from moorage.events.model.base import Shape
from moorage.events.model.reports import ReportRow
from moorage.ops.protocol.base import Counter, Method


class ReportParams(Shape, frozen=True):
    since: Counter | None = None


class Report(Shape, frozen=True):
    rows: tuple[ReportRow, ...]


REPORT = Method("host.report", ReportParams, Report)
