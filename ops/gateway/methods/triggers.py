"""Schedules and webhooks. They outlast whoever adds them, so a `run` key may only list them."""

from __future__ import annotations

import asyncio
from functools import partial

import msgspec

from moorage.events.decider.triggers.types import PauseSchedule, RemoveTrigger, RunNow
from moorage.events.model import refusals
from moorage.events.model.base import Nothing
from moorage.events.model.triggers import TriggerKind, TriggerRun
from moorage.ops.gateway.framing import named
from moorage.ops.gateway.handler import Call, Handler
from moorage.ops.gateway.offloading import in_thread
from moorage.ops.gateway.triggers import defining, views
from moorage.ops.protocol import triggers as protocol


async def add_schedule(call: Call, params: protocol.AddScheduleParams) -> protocol.AddedSchedule:
    timing = await in_thread(defining.timing_of, params, call.runtime.now_ms())
    state, warnings, unstored = await defining.add(call, params, timing)
    return protocol.AddedSchedule(views.schedule(state, state.trigger.added_at), warnings, unstored)


async def add_webhook(call: Call, params: protocol.AddWebhookParams) -> protocol.AddedWebhook:
    state, warnings, unstored = await defining.add(call, params, params.filter)
    secrets = call.services.webhook_secrets
    own, secret = views.webhook(state, secrets, call.services.base_url), secrets.find(params.name)
    if own.url is None or secret is None:
        raise named(refusals.CONFLICT, f"The webhook {params.name} has been removed meanwhile.")
    return protocol.AddedWebhook(own.url, secret.text, own, warnings, unstored)


async def list_schedules(call: Call, _: Nothing) -> protocol.ScheduleList:
    runtime = call.runtime
    return protocol.ScheduleList(
        await asyncio.to_thread(views.schedules, runtime.store, runtime.now_ms())
    )


async def list_webhooks(call: Call, _: Nothing) -> protocol.WebhookList:
    own = call.services
    return protocol.WebhookList(
        await asyncio.to_thread(
            views.webhooks, own.runtime.store, own.webhook_secrets, own.base_url
        )
    )


async def set_paused(call: Call, params: protocol.PauseScheduleParams) -> protocol.Schedule:
    defining.load(call, "schedule", params.name)
    await defining.command(call, "schedule", params, lambda own: PauseSchedule(own, params.paused))
    return views.schedule(defining.load(call, "schedule", params.name), call.runtime.now_ms())


async def run(call: Call, params: protocol.TriggerParams) -> TriggerRun:
    defining.load(call, "schedule", params.name)
    return msgspec.convert(await defining.command(call, "schedule", params, RunNow), TriggerRun)


async def remove(kind: TriggerKind, call: Call, params: protocol.TriggerParams) -> Nothing:
    services = call.services
    async with services.defining:
        if not defining.is_repeat(call, kind, params):
            own = defining.load(call, kind, params.name).trigger.definition
            assert own is not None
            if kind == "webhook":  # first, so that no restore after a crash revives it
                await in_thread(services.webhook_secrets.forget, params.name)
            await defining.command(call, kind, params, RemoveTrigger)
            services.trigger_envs.pop(own.id, None)
    return Nothing()


HANDLERS = (
    Handler(protocol.ADD_SCHEDULE, "console", add_schedule),
    Handler(protocol.SCHEDULES, "read", list_schedules),
    Handler(protocol.PAUSE_SCHEDULE, "console", set_paused),
    Handler(protocol.RUN_SCHEDULE, "console", run),
    Handler(protocol.REMOVE_SCHEDULE, "console", partial(remove, "schedule")),
    Handler(protocol.ADD_WEBHOOK, "console", add_webhook),
    Handler(protocol.WEBHOOKS, "read", list_webhooks),
    Handler(protocol.REMOVE_WEBHOOK, "console", partial(remove, "webhook")),
)
