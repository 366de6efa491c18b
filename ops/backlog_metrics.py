"""The metrics of the queue and of landing."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import get_args

import prometheus_client as prometheus
from prometheus_client.core import GaugeMetricFamily, Metric

from moorage.events.decider.landing import rules as landing
from moorage.events.decider.queue.types import EndingSet, SlotTaken
from moorage.events.model.landing import LandingState
from moorage.storage import slots, tasks
from moorage.storage.errors import DamagedError
from moorage.storage.log import Change
from moorage.storage.store import Store

WAIT_BUCKETS_S = (0.1, 1, 10, 60, 300, 1800, 3600, 3 * 3600, 12 * 3600)
ENDINGS = ("landed", "ready", "needsPerson", "failed", "cancelled")


def _label(value: str) -> str:
    return "".join(f"_{each.lower()}" if each.isupper() else each for each in value)


class BacklogMetrics:
    def __init__(self, store: Store, registry: prometheus.CollectorRegistry) -> None:
        self._store = store
        self._ended = prometheus.Counter(
            "moorage_tasks_ended", "Tasks that came to an end.", ["outcome"], registry=registry
        )
        self._landings = prometheus.Counter(
            "moorage_landing_changes",
            "Landings that entered a state.",
            ["state"],
            registry=registry,
        )
        self._waits = prometheus.Histogram(
            "moorage_queue_wait_seconds",
            "From entering the queue to getting a slot.",
            registry=registry,
            buckets=WAIT_BUCKETS_S,
        )
        for outcome in ENDINGS:
            self._ended.labels(_label(outcome))
        for state in get_args(LandingState):
            self._landings.labels(_label(state))
        registry.register(self)

    def committed(self, change: Change) -> None:
        assert change.commit is not None
        before = change.before.state
        for event in change.commit.events:
            if isinstance(event, EndingSet) and event.ending and event.ending.outcome in ENDINGS:
                self._ended.labels(_label(event.ending.outcome)).inc()
            elif isinstance(event, SlotTaken) and (since := before.queue.waiting_since):
                self._waits.observe(max(0, change.commit.at - since) / 1000)
        if before.landing is not change.state.landing and (now := landing.view(change.state)):
            was = landing.view(before) if before.position else None
            self._landings.labels(_label(now.state)).inc(was is None or was.state != now.state)

    def collect(self) -> Iterator[Metric]:
        with suppress(DamagedError):  # the other figures are needed all the more
            with self._store.read() as txn:
                waiting = tasks.count_waiting(txn)
                working, pause = len(slots.working(txn)), tasks.pause(txn)
            yield GaugeMetricFamily("moorage_queue_waiting", "Sessions in the queue.", waiting)
            yield GaugeMetricFamily("moorage_queue_working", "Slots that are taken.", working)
            paused = GaugeMetricFamily("moorage_queue_paused", "1 while paused.", labels=["by"])
            paused.add_metric(["person"], pause is not None and pause.reason is None)
            paused.add_metric(["host"], pause is not None and pause.reason is not None)
            yield paused
