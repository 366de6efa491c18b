"""Schedules and webhooks as clients see them. It needs only the store."""

from __future__ import annotations

from contextlib import suppress
from itertools import islice

import msgspec

from moorage.actors.machine import calendar
from moorage.events.decider.schema import TriggerState
from moorage.events.decider.triggers import rules
from moorage.ops.gateway.webhook_secrets import WebhookSecrets
from moorage.ops.protocol.queue import NewTask
from moorage.ops.protocol.triggers import Schedule, Webhook
from moorage.storage import triggers
from moorage.storage.store import Store

UPCOMING = 3


def schedule(state: TriggerState, now_ms: int) -> Schedule:
    own, cursor = state.trigger, state.clockwork.cursor
    assert own.definition is not None
    assert own.definition.timing is not None
    timing, upcoming = own.definition.timing, tuple[int, ...]()
    with suppress(ValueError):  # its runs say why
        upcoming = tuple(islice(calendar.slots(timing, now_ms), UPCOMING)) if cursor else ()
    return Schedule(
        own.definition.name,
        timing.cron,
        timing.at,
        timing.tz,
        next(iter(upcoming), None),
        upcoming,
        rules.condition(state),
        msgspec.convert(own.definition.task, NewTask),
        own.runs,
        own.definition.added_by,
        own.added_at,
    )


def webhook(state: TriggerState, secrets: WebhookSecrets, base_url: str | None) -> Webhook:
    own = state.trigger
    assert own.definition is not None
    name, secret = own.definition.name, secrets.find(own.definition.name)
    return Webhook(
        name,
        base_url and f"{base_url}/hooks/{name}",
        own.definition.filter,
        rules.condition(state) if secret and secret.trigger_id == own.definition.id else "void",
        msgspec.convert(own.definition.task, NewTask),
        own.runs,
        own.definition.added_by,
        own.added_at,
    )


def schedules(store: Store, now_ms: int) -> tuple[Schedule, ...]:
    with store.read() as txn:
        states = triggers.of_kind(txn, "schedule")
    return tuple(schedule(state, now_ms) for state in states)


def webhooks(store: Store, secrets: WebhookSecrets, base_url: str | None) -> tuple[Webhook, ...]:
    with store.read() as txn:
        states = triggers.of_kind(txn, "webhook")
    return tuple(webhook(state, secrets, base_url) for state in states)
