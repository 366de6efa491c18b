"""The metrics of schedules and webhooks. No label has a name, which is a user's text."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import get_args

import prometheus_client as prometheus
from prometheus_client.core import GaugeMetricFamily, Metric

from moorage.events.decider.triggers.types import Condition
from moorage.events.model.triggers import TriggerKind
from moorage.storage import triggers
from moorage.storage.errors import DamagedError
from moorage.storage.store import Store

REFUSALS = {
    400: "not_json",
    401: "bad_signature",
    404: "unknown",
    408: "too_slow",
    413: "too_large",
    429: "too_many",
    503: "failed",
}


class TriggerMetrics:
    def __init__(self, store: Store, registry: prometheus.CollectorRegistry) -> None:
        self._store = store
        self._deliveries = prometheus.Counter(
            "moorage_webhook_deliveries", "Requests to webhooks.", ["result"], registry=registry
        )
        for result in ("started", "repeated", "ignored", *REFUSALS.values()):
            self._deliveries.labels(result)
        registry.register(self)

    def answered(self, result: str) -> None:
        self._deliveries.labels(result).inc()

    def refused(self, status: int) -> None:
        self.answered(REFUSALS[status])

    def collect(self) -> Iterator[Metric]:
        labels = ["kind", "condition"]
        family = GaugeMetricFamily("moorage_triggers", "Schedules and webhooks.", labels=labels)
        with suppress(DamagedError), self._store.read() as txn:
            for kind in get_args(TriggerKind):
                counts = triggers.conditions(txn, kind)
                for condition in get_args(Condition):
                    family.add_metric([kind, condition], counts[condition])
        yield family
