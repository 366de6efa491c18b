"""The morning's report."""

from __future__ import annotations

from moorage.events.model.base import Shape
from moorage.events.model.tasks import Outcome


class ReportRow(Shape, frozen=True):
    session_id: str
    title: str
    outcome: Outcome
    reason: str | None = None
