"""The client's calls for schedules and webhooks."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import datetime

from moorage.events.model.base import Nothing
from moorage.events.model.triggers import DeliveryFilter, TriggerRun
from moorage.ops.client.connected import Connected
from moorage.ops.client.transport import new_operation_id
from moorage.ops.protocol import triggers as protocol
from moorage.ops.protocol.queue import NewTask


class TriggerCalls(Connected):
    async def add_schedule(
        self,
        name: str,
        task: NewTask,
        *,
        cron: str | None = None,
        at: datetime | None = None,
        tz: str | None = None,
        env: Mapping[str, str] | None = None,
    ) -> protocol.AddedSchedule:
        """It starts `task` at each time of `cron` in the zone `tz`, or once `at` a moment."""
        at_ms = round(at.timestamp() * 1000) if at else None
        own = (new_operation_id(), name, task, None if env is None else dict(env))
        params = protocol.AddScheduleParams(*own, cron, at_ms, tz)
        return await self._call(protocol.ADD_SCHEDULE, params)

    async def schedules(self) -> tuple[protocol.Schedule, ...]:
        return (await self._call(protocol.SCHEDULES, Nothing())).schedules

    async def pause_schedule(self, name: str) -> protocol.Schedule:
        params = protocol.PauseScheduleParams(new_operation_id(), name, paused=True)
        return await self._call(protocol.PAUSE_SCHEDULE, params)

    async def resume_schedule(self, name: str) -> protocol.Schedule:
        """It goes on with its next slot, and makes up for none."""
        params = protocol.PauseScheduleParams(new_operation_id(), name, paused=False)
        return await self._call(protocol.PAUSE_SCHEDULE, params)

    async def run_schedule(self, name: str) -> TriggerRun:
        """Now, even while it is paused. The result says if it was skipped or could not start."""
        return await self._call(protocol.RUN_SCHEDULE, _naming(name))

    async def remove_schedule(self, name: str) -> None:
        await self._call(protocol.REMOVE_SCHEDULE, _naming(name))

    async def add_webhook(
        self,
        name: str,
        task: NewTask,
        *,
        events: Sequence[str] = (),
        actions: Sequence[str] = (),
        labels: Sequence[str] = (),
        senders: Sequence[str] = (),
        env: Mapping[str, str] | None = None,
    ) -> protocol.AddedWebhook:
        """Each signed delivery that matches starts `task`. Only this call gives the secret."""
        wanted = DeliveryFilter(*map(_listed, (events, actions, labels, senders)))
        own_env = None if env is None else dict(env)
        params = protocol.AddWebhookParams(new_operation_id(), name, task, own_env, wanted)
        return await self._call(protocol.ADD_WEBHOOK, params)

    async def webhooks(self) -> tuple[protocol.Webhook, ...]:
        return (await self._call(protocol.WEBHOOKS, Nothing())).webhooks

    async def remove_webhook(self, name: str) -> None:
        await self._call(protocol.REMOVE_WEBHOOK, _naming(name))


def _naming(name: str) -> protocol.TriggerParams:
    return protocol.TriggerParams(new_operation_id(), name)


def _listed(values: Sequence[str]) -> tuple[str, ...]:
    return (values,) if isinstance(values, str) else tuple(values)
