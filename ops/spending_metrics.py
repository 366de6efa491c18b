"""The metrics of spending, of caps and of quotas."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

import prometheus_client as prometheus
from msgspec.structs import asdict
from prometheus_client.core import GaugeMetricFamily, Metric

from moorage.actors.runtime.shared import wall_clock_ms
from moorage.events.decider.spending.types import Spent
from moorage.events.model.quotas import Quota, account
from moorage.events.model.spending import Charge, Tokens
from moorage.events.model.stream import HALTED
from moorage.storage import book, index, quotas
from moorage.storage.errors import DamagedError
from moorage.storage.log import Change
from moorage.storage.store import Store

MAX_WINDOWS = 100  # agents name them, so only the latest are served


class SpendingMetrics:
    def __init__(
        self,
        store: Store,
        registry: prometheus.CollectorRegistry,
        agents: Iterable[str],
        daily_usd: Callable[[], float | None],
    ) -> None:
        def counter(name: str, meaning: str, *labels: str) -> prometheus.Counter:
            return prometheus.Counter(name, meaning, ("agent", *labels), registry=registry)

        self._store, self._daily_usd = store, daily_usd
        self._dollars = counter("moorage_spent_dollars", "What requests to models cost.")
        self._tokens = counter("moorage_spent_tokens", "Their tokens, by how billed.", "kind")
        self._unpriced = counter("moorage_unpriced_tokens", "Those of them that had no price.")
        for agent in agents:
            self._count(agent, Charge("", Tokens()))
        registry.register(self)

    def committed(self, change: Change) -> None:
        assert change.commit is not None
        for event in change.commit.events:
            if isinstance(event, Spent):
                # A fallback may replace the agent in the commit that has its last charge.
                self._count(change.before.state.identity.agent, event.charge)

    def _count(self, agent: str, charge: Charge) -> None:
        self._dollars.labels(agent).inc(charge.usd or 0)
        self._unpriced.labels(agent).inc(charge.tokens.total if charge.usd is None else 0)
        for kind, tokens in asdict(charge.tokens).items():
            self._tokens.labels(agent, kind).inc(tokens)

    def collect(self) -> Iterator[Metric]:
        now_ms = wall_clock_ms()
        with suppress(DamagedError):  # the other figures are needed all the more
            with self._store.read() as txn:
                today = book.spent_in(txn, book.day_of(now_ms))
                held = sum(1 for _ in index.texts(txn, HALTED))
                windows = quotas.listed(txn, now_ms)
            yield GaugeMetricFamily("moorage_spent_today_dollars", "Since local midnight.", today)
            yield GaugeMetricFamily("moorage_daily_cap_dollars", "If set.", self._daily_usd())
            yield GaugeMetricFamily("moorage_sessions_capped", "Sessions held by a cap.", held)
            yield from _of_quotas(windows, now_ms)


def _of_quotas(windows: list[Quota], now_ms: int) -> tuple[Metric, ...]:
    """A window that has been reset since it was read is left out."""

    def gauge(name: str, meaning: str) -> GaugeMetricFamily:
        labels = ("agent", "account", "window")
        return GaugeMetricFamily(f"moorage_quota_{name}", meaning, labels=labels)

    used = gauge("used_ratio", "How full a rate limit is.")
    resets = gauge("reset_timestamp_seconds", "When it is reset.")
    age = gauge("age_seconds", "The time since an agent told of it.")
    current = (each for each in windows if (each.window.resets_at or now_ms) >= now_ms)
    for each in sorted(current, key=lambda each: each.read_at)[-MAX_WINDOWS:]:
        window = each.window
        labels = (each.agent, account(each.agent, each.home, each.node), window.name)
        if window.is_spent or window.used_percent is not None:
            used.add_metric(labels, max(window.is_spent, (window.used_percent or 0) / 100))
        if window.resets_at:
            resets.add_metric(labels, window.resets_at / 1000)
        age.add_metric(labels, max(0, now_ms - each.read_at) / 1000)
    return used, resets, age
