"""The host's parts, and who is told of each commit."""

from __future__ import annotations

import asyncio
import os
from concurrent.futures import Future
from functools import partial
from typing import Any

from moorage.actors.runtime.actor import Actor
from moorage.actors.runtime.requests import GiveWay
from moorage.actors.runtime.shared import Runtime
from moorage.actors.runtime.supervisor import Route
from moorage.actors.runtime.writer import Writer
from moorage.actors.session.tasks import store_tasks
from moorage.actors.wiring import Actors
from moorage.events.model.stream import Outage
from moorage.ops import config as configuration
from moorage.ops.backlog_metrics import BacklogMetrics
from moorage.ops.cluster.overview import Gauges
from moorage.ops.cluster.placer import Cluster
from moorage.ops.cluster.reconciler import Reconciler
from moorage.ops.gateway import streams
from moorage.ops.gateway.app import Gateway
from moorage.ops.gateway.browsers import Browsers
from moorage.ops.gateway.indexer import Indexer
from moorage.ops.gateway.keys import Keys
from moorage.ops.gateway.services import Services
from moorage.ops.gateway.triggers.starting import start_run
from moorage.ops.gateway.webhook_secrets import WebhookSecrets
from moorage.ops.host.readiness import Readiness
from moorage.ops.hub import Hub
from moorage.ops.live_config import LiveConfig
from moorage.ops.live_rules import LiveRules
from moorage.ops.metrics import Metrics
from moorage.ops.notifying.notifier import Notifier
from moorage.ops.rulebook import Rulebook
from moorage.ops.spending_metrics import SpendingMetrics
from moorage.ops.workers import Worker
from moorage.storage.folder import DataFolder
from moorage.storage.log import Change
from moorage.storage.store import Store
from moorage.storage.views import is_only_streaming


class Host:
    def __init__(
        self,
        folder: DataFolder,
        settings: LiveConfig,
        rules: LiveRules,
        store: Store,
        listen: str,
        base_url: str,
        token: str,
        after: Outage,
    ) -> None:
        loop, config = asyncio.get_running_loop(), settings.current()
        hub, cluster = Hub(loop), Cluster(config)
        site = settings.site(dict(os.environ), folder.runs)
        metrics = Metrics(store, configuration.agents(config), config.stall_seconds)
        backlog_metrics = BacklogMetrics(store, metrics.registry)
        spending_metrics = SpendingMetrics(
            store,
            metrics.registry,
            configuration.agents(config),
            lambda: settings.current().spending.daily_usd,
        )
        reader = Worker("moorage.ops.console.reading")
        indexer = Indexer(reader, folder.path)

        def publish(key: str, change: Change) -> None:
            assert change.commit is not None
            metrics.committed(key, change)
            backlog_metrics.committed(change)
            spending_metrics.committed(change)
            identity = change.state.identity
            if config.guardian.recorded_items and identity.is_reviewer and _serves(change):
                hub.relay(streams.reviewer_frames(runtime, change))
            if identity.placement and not is_only_streaming(change.commit):
                cluster.hear(key, change.state)
            hub.publish(key, change.commit)
            indexer.hear(change.commit)

        rulebook = Rulebook(settings.current, rules, store)
        is_wired = Future[Services]()  # an overdue alarm rings before the services are made
        runtime = Runtime(
            loop,
            folder,
            store,
            site,
            cluster,
            config,
            token,
            publish,
            metrics,
            after,
            rules=rulebook.in_force,
            start_run=lambda effect: start_run(is_wired.result(), effect),
        )
        self.notifier = Notifier(store, config, hub, metrics)
        self.writer = Writer(store, config.operations_per_client, metrics)
        actors = Actors(runtime, self.writer)
        self.actors: dict[str, Actor[Any]] = {"writer": self.writer, **actors.by_name}
        for actor in self.actors.values():
            actor.launch()
        self.readiness = Readiness(settings, rules, self.writer, cluster, self.actors)
        metrics.is_ready = lambda: self.readiness.why_not_ready() is None
        keys = Keys(folder.keys, token, runtime.now_ms)
        metrics.count_keys(lambda: [key.level for key in keys.listed()])
        self.services = Services(
            runtime=runtime,
            config=config,
            current_config=settings.current,
            hub=hub,
            supervisor=actors.supervisor.ref,
            toolbox=actors.toolbox.ref,
            metrics=metrics,
            cluster=cluster,
            browsers=Browsers(folder.browsers, token, runtime.now_ms),
            keys=keys,
            webhook_secrets=WebhookSecrets(folder.webhooks),
            indexer=indexer,
            rulebook=rulebook,
            renderer=Worker("moorage.ops.console.rendering"),
            reader=reader,
            base_url=base_url,
            describe=self.readiness.describe,
            store_tasks=partial(store_tasks, runtime, actors.admitter.hear),
            request_stop=self.readiness.request_stop,
        )
        is_wired.set_result(self.services)
        self.gateway = Gateway(self.services, listen, self.readiness.why_not_ready)
        self.reconciler = None
        if config.cluster.address:
            metrics.registry.register(Gauges(cluster))
            self.reconciler = Reconciler(cluster, config.cluster, folder, self._unload)

    def _unload(self, key: str) -> None:
        self.services.supervisor.tell(Route(key, GiveWay(Future())))


def _serves(change: Change) -> bool:
    """A reviewer's last turn ends as it is being released."""
    before = change.before.state
    return before.duty is not None or before.process.stop_reason == "cancel"
