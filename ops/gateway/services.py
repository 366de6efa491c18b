"""What the host lends to the methods."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from moorage.actors.runtime.actor import Ref
from moorage.actors.runtime.shared import Runtime
from moorage.actors.runtime.supervisor import SupervisorMessage
from moorage.actors.task_tools.toolbox import ToolboxMessage
from moorage.events.decider.lifecycle.types import Create
from moorage.ops import protocol
from moorage.ops.cluster.placer import Cluster
from moorage.ops.config import Config
from moorage.ops.gateway.browsers import Browsers
from moorage.ops.gateway.indexer import Indexer
from moorage.ops.gateway.keys import Keys
from moorage.ops.gateway.webhook_secrets import WebhookSecrets
from moorage.ops.hub import Hub
from moorage.ops.metrics import Metrics
from moorage.ops.rulebook import Rulebook
from moorage.ops.workers import Worker

MAX_TRIALS_AT_ONCE = 8


@dataclass(frozen=True)
class Services:
    runtime: Runtime
    config: Config
    current_config: Callable[[], Config]  # with the edits since the start; it may block
    hub: Hub
    supervisor: Ref[SupervisorMessage]
    toolbox: Ref[ToolboxMessage]
    metrics: Metrics
    cluster: Cluster
    browsers: Browsers
    keys: Keys
    webhook_secrets: WebhookSecrets
    indexer: Indexer
    rulebook: Rulebook
    renderer: Worker
    reader: Worker
    base_url: str
    describe: Callable[[], protocol.HostDescription]
    request_stop: Callable[[bool], None]  # takes whether to keep the agents
    store_tasks: Callable[[Iterable[Create]], None]
    adding: threading.Lock = field(default_factory=threading.Lock)  # so that no task is added twice
    defining: asyncio.Lock = field(default_factory=asyncio.Lock)  # for a schedule or a webhook
    trigger_envs: dict[str, dict[str, str]] = field(default_factory=dict)  # by id; never stored
    on_revoke: set[Callable[[], None]] = field(default_factory=set)  # one for each connection
    room_for_trials: asyncio.Semaphore = field(
        default_factory=lambda: asyncio.Semaphore(MAX_TRIALS_AT_ONCE)
    )
